/* Pools of objects of one size. An object has no header, and memory that falls empty goes back to
 * the system by itself.
 *
 * Threads: calls on one pool must not overlap, unless it is `.shared`. Even then the functions
 * marked "exclusive" may overlap with no other call on it. Different pools share nothing.
 * Failure: NULL or -1, with errno set to EINVAL for a bad argument or to ENOMEM. The pool stays
 * usable.
 * Misuse: a freed object waits unchecked in a cache, and may be handed out again from there. A
 * double free, an interior pointer or a foreign one stops the program only if it is still there
 * when the cache goes back to its spans. Debug mode stops each at once. docs/misuse.md has the
 * details. Callbacks run with no lock held. They must return, not throw or jump. */
#ifndef TARN_POOL_H
#define TARN_POOL_H

#include <tarn/front.h>
#include <tarn/heap.h>

TARN_API_BEGIN

/* Only the library makes one: this is the start of a larger record. */
typedef struct tarn_pool {
    struct tarn_front front;
    void *wrapper; /* for C++ and other bindings: null at first, and never used by the library */
} tarn_pool;

/* A zeroed field means its default. */
typedef struct tarn_pool_options {
    /* Any power of two. By default the largest one, up to 16, that divides the size. */
    size_t align;
    /* Any thread may allocate and free, also what another thread allocated. */
    bool shared;
    /* The pool first takes room for `initial` objects, and then doubles, by no more than
     * `max_growth` objects at a time. Both are rounded up to whole pages of 8 KiB. By default they
     * are one page and 128 KiB. */
    size_t initial, max_growth;
    /* The most bytes of backing memory. By default there is no limit. */
    size_t limit;
    /* Lists the pool in statistics and reports. It is copied, and cut to 47 bytes. */
    const char *name;
    /* `construct` runs on each object before it is handed out. If it returns false, the allocation
     * fails with the errno that it left. `finalize` runs on each object when it is freed, or when
     * it is still alive at a clear or a destroy. Both may allocate from the pool and free to it. A
     * pool with hooks has no inline path. */
    bool (*construct)(void *object, void *context);
    void (*finalize)(void *object, void *context);
    void *context;
    /* Its backing memory counts against this private heap's limit too. Either may end first. */
    tarn_heap *heap;
    size_t reserved[5]; /* must be zero */
} tarn_pool_options;

typedef struct tarn_pool_stats {
    size_t object_size; /* with padding for alignment */
    size_t live;        /* objects that are allocated */
    size_t capacity;    /* objects that it has room for without growing, live ones included */
    size_t backing;     /* bytes that it holds, which is what `.limit` counts */
    size_t peak;        /* the high-water mark of `backing` */
    size_t reserved[3];
} tarn_pool_stats;

/* Makes a pool, which takes no backing memory until it is used. `options` may be null. Fails with
 * EINVAL for a size of 0, an alignment that is no power of two or a reserved word that is set; and
 * with ENOMEM for a size or alignment above 1 GiB, or a count whose bytes overflow. */
tarn_pool *tarn_pool_create(size_t size, const tarn_pool_options *options);

/* Makes a pool that lies wholly in `buffer`, handle included, and never asks the system for memory.
 * The buffer may have any address, and must stay until tarn_pool_destroy. The options `.initial`,
 * `.max_growth`, `.limit` and `.heap` do not apply. Fails as above, with EINVAL for a null buffer,
 * and with ENOMEM if not one object fits. Writes a bit for each object. */
tarn_pool *tarn_pool_create_in(void *buffer, size_t buffer_size, size_t size,
                               const tarn_pool_options *options);

/* Bytes of buffer that hold at least `count` objects. With `.align`, round `size` up to it, and add
 * it to the result. */
#define TARN_POOL_BUFFER_SIZE(size, count) ((size) * (count) + (count) / 7 + 1536)

/* Finalises the live objects and gives back all memory. Accepts NULL. Exclusive. */
void tarn_pool_destroy(tarn_pool *pool);

/* The exported forms of the two inline functions below: their slow paths, and for bindings. */
void *tarn_pool_alloc_slowly(tarn_pool *pool);
void tarn_pool_free_slowly(tarn_pool *pool, void *object);

/* An object with undefined contents, or NULL. Amortised constant time. */
static inline void *tarn_pool_alloc(tarn_pool *pool) {
    void *object;
    return tarn_front_take(&pool->front, &object) ? object : tarn_pool_alloc_slowly(pool);
}

/* Accepts NULL and leaves errno alone. Amortised constant time, in any order. */
static inline void tarn_pool_free(tarn_pool *pool, void *object) {
    if (!tarn_front_put(&pool->front, object)) tarn_pool_free_slowly(pool, object);
}

/* Allocates all `count` objects and returns 0, or none of them and returns -1. */
int tarn_pool_alloc_bulk(tarn_pool *pool, void **objects, size_t count);

/* Frees each of the objects that is not null. */
void tarn_pool_free_bulk(tarn_pool *pool, void *const *objects, size_t count);

/* Makes room for `count` objects beyond those that are alive, so that allocating them cannot fail.
 * The pool keeps that capacity until it is trimmed or compacted. Returns 0, or -1 with nothing more
 * held than before. */
int tarn_pool_reserve(tarn_pool *pool, size_t count);

/* Frees every object. With a `finalize` hook, each live object is finalised once, in no set order;
 * meanwhile the hook's frees to this pool do nothing, and its allocations fail. Without one, the
 * time is linear in the pages. Exclusive. */
void tarn_pool_clear(tarn_pool *pool);

/* Calls `visit` for each live object, in no set order. Returns 0, or the first nonzero result of
 * `visit`, which stops the walk. `visit` may free any object, and may allocate; new objects may or
 * may not be visited. It must not clear, compact or destroy the pool. Exclusive. */
int tarn_pool_each(tarn_pool *pool, int (*visit)(void *object, void *context), void *context);

/* Whether `pointer`, which may be anything, is a live object of this pool. Constant time, which is
 * microseconds in a shared pool that other threads are using. */
bool tarn_pool_owns(tarn_pool *pool, const void *pointer);

/* Constant time. `live` is approximate while other threads use the pool. */
tarn_pool_stats tarn_pool_get_stats(tarn_pool *pool);

/* Gives the pool's free memory back to the system, even from between live objects, along with all
 * of the process's wholly free pages. It ends any reserve. Returns how many bytes went back. Linear
 * in the pages. */
size_t tarn_pool_trim(tarn_pool *pool);

/* Gathers the live objects in as few pages as it can, then trims, and returns the bytes that
 * went back. The pool never copies: `move` moves the object and mends pointers to it, or returns
 * false to leave it. It may do what a visitor may, except free `from` or `to` or walk the pool. The
 * hooks do not run. Linear in the pages and the objects moved. Exclusive. */
size_t tarn_pool_compact(tarn_pool *pool, bool (*move)(void *from, void *to, void *context),
                         void *context);

TARN_API_END

#endif
