/* A pool for each size class, in steps of 8 bytes. Blocks have no header, so the caller gives the
 * size again when it frees one. Larger requests pass to the general allocator, and still end with
 * the multipool. Pages that fall empty in one class serve the others, or go back to the system.
 *
 * Threads, failure and misuse are as in <tarn/pool.h>. A size of the wrong class counts as an
 * object of another pool. */
#ifndef TARN_MULTIPOOL_H
#define TARN_MULTIPOOL_H

#include <tarn/front.h>
#include <tarn/heap.h>

TARN_API_BEGIN

#define TARN_MULTIPOOL_STEP 8u
#define TARN_MULTIPOOL_INLINE 256u /* classes up to this size have an inline path */

/* Only the library makes one: this is the start of a larger record. */
typedef struct tarn_multipool {
    struct tarn_front fronts[TARN_MULTIPOOL_INLINE / TARN_MULTIPOOL_STEP];
} tarn_multipool;

/* A zeroed field means its default. */
typedef struct tarn_multipool_options {
    size_t max_size;    /* of the largest class: 128 by default, and at most 1024 */
    bool shared;        /* any thread may allocate and free */
    size_t limit;       /* the most bytes of backing memory, larger blocks included */
    const char *name;   /* lists it in statistics and reports; copied, and cut to 47 bytes */
    tarn_heap *heap;    /* counts it against this private heap's limit too; either may end first */
    size_t reserved[5]; /* must be zero */
} tarn_multipool_options;

typedef struct tarn_multipool_stats {
    size_t blocks;  /* how many are allocated */
    size_t used;    /* their bytes, each rounded up to its class */
    size_t backing; /* bytes that it holds, which is what `.limit` counts */
    size_t peak;    /* the high-water mark of `backing` */
    size_t reserved[4];
} tarn_multipool_stats;

/* `options` may be null. Fails with EINVAL for a `.max_size` above 1024 or a set reserved word. */
tarn_multipool *tarn_multipool_create(const tarn_multipool_options *options);

/* Frees every block and the multipool. Accepts NULL. Exclusive. */
void tarn_multipool_destroy(tarn_multipool *pool);

/* The exported forms of the aligned functions below: their slow paths, and for bindings. */
void *tarn_multipool_alloc_slowly(tarn_multipool *pool, size_t alignment, size_t size);
void tarn_multipool_free_slowly(tarn_multipool *pool, void *block, size_t alignment, size_t size);

/* The offset of a block's last byte once it is padded, or SIZE_MAX for a bad request. A class that
 * is a multiple of an alignment has that alignment, so padding is all that it takes. */
static inline size_t tarn_multipool_last_byte(size_t alignment, size_t size) {
    return alignment & (alignment - 1) ? SIZE_MAX : (size - 1) | (alignment - 1);
}

/* A block at a multiple of `alignment`, or NULL. A size of 0, or an alignment that is no power of
 * two, is refused with EINVAL. Amortised constant time. */
static inline void *tarn_multipool_aligned_alloc(tarn_multipool *pool, size_t alignment,
                                                 size_t size) {
    size_t last = tarn_multipool_last_byte(alignment, size);
    void *block;
    if (TARN_LIKELY(last < TARN_MULTIPOOL_INLINE) &&
        tarn_front_take(&pool->fronts[last / TARN_MULTIPOOL_STEP], &block))
        return block;
    return tarn_multipool_alloc_slowly(pool, alignment, size);
}

/* Takes the alignment and the size that the block was allocated with. Accepts NULL and leaves errno
 * alone. Amortised constant time. */
static inline void tarn_multipool_aligned_free(tarn_multipool *pool, void *block, size_t alignment,
                                               size_t size) {
    size_t last = tarn_multipool_last_byte(alignment, size);
    if (TARN_LIKELY(last < TARN_MULTIPOOL_INLINE) &&
        tarn_front_put(&pool->fronts[last / TARN_MULTIPOOL_STEP], block))
        return;
    tarn_multipool_free_slowly(pool, block, alignment, size);
}

/* The same with the default alignment: 16 bytes if the size is a multiple of 16, otherwise 8. */
static inline void *tarn_multipool_alloc(tarn_multipool *pool, size_t size) {
    return tarn_multipool_aligned_alloc(pool, 1, size);
}

static inline void tarn_multipool_free(tarn_multipool *pool, void *block, size_t size) {
    tarn_multipool_aligned_free(pool, block, 1, size);
}

/* Changes the size of a block of the default alignment, which may be null, from `old_size` to
 * `size`. It stays in place if both sizes are of one class, and a block above `.max_size` grows in
 * place if it can. On failure the block is unchanged. A size of 0 fails with EINVAL, and shrinking
 * into another class may fail at a limit. */
void *tarn_multipool_realloc(tarn_multipool *pool, void *block, size_t old_size, size_t size);

/* Frees every block, of any size. Linear in the pages and the larger blocks. Exclusive. */
void tarn_multipool_clear(tarn_multipool *pool);

/* Linear in the number of classes. */
tarn_multipool_stats tarn_multipool_get_stats(tarn_multipool *pool);

/* As tarn_pool_trim. */
size_t tarn_multipool_trim(tarn_multipool *pool);

TARN_API_END

#endif
