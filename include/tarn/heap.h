/* Private heaps: general-purpose heaps that share no page with any other, so that a task's memory
 * can be limited, counted and given back as a whole.
 *
 * Blocks are freed by tarn_free or tarn_free_sized, measured by tarn_usable_size, and resized by
 * tarn_realloc, which keeps them in their heap. With libtarn-malloc, free, delete and realloc do
 * the same.
 *
 * Threads: any function may be called from any thread, and a block may be freed by any. The three
 * that end or clear a heap say what may overlap with them.
 * Time: amortised constant, unless a function says otherwise, apart from clearing and copying.
 * Failure: NULL or -1, with errno set to ENOMEM for a size that overflows or a limit that is
 * reached. No block has then changed, and the heap stays usable. */
#ifndef TARN_HEAP_H
#define TARN_HEAP_H

#include <tarn/malloc.h>

TARN_API_BEGIN

typedef struct tarn_heap tarn_heap;

/* A zeroed field means its default. */
typedef struct tarn_heap_options {
    size_t limit;       /* bytes of backing memory, which comes in pages of 8 KiB */
    const char *name;   /* for statistics; copied, and cut to 47 bytes */
    size_t reserved[6]; /* must be zero */
} tarn_heap_options;

/* Sizes are in bytes. */
typedef struct tarn_heap_stats {
    size_t blocks;   /* how many are live */
    size_t used;     /* the sum of their usable sizes */
    size_t backing;  /* what counts against the limit */
    size_t peak;     /* the high-water mark of `backing` */
    size_t refusals; /* requests that failed for want of memory */
    size_t reserved[3];
} tarn_heap_stats;

/* `options` may be null. Fails with EINVAL if a reserved word is set. */
tarn_heap *tarn_heap_create(const tarn_heap_options *options);

/* Changes the limit, with 0 for none, and returns the one before. A heap that holds more gives back
 * what it can, keeps its live blocks, and does not grow. A null heap is the process's. */
size_t tarn_heap_set_limit(tarn_heap *heap, size_t limit);

/* As tarn_on_limit, for this heap's limit. The callback may free blocks or raise the limit, but not
 * clear or end the heap. */
void tarn_heap_on_limit(tarn_heap *heap, tarn_limit_callback *callback, void *context);

/* As tarn_malloc, tarn_calloc and tarn_aligned_alloc. A null heap is the process's. */
void *tarn_heap_alloc(tarn_heap *heap, size_t size);
void *tarn_heap_calloc(tarn_heap *heap, size_t count, size_t size);
void *tarn_heap_aligned_alloc(tarn_heap *heap, size_t alignment, size_t size);

/* As tarn_realloc, but the result is in `heap`: a null block is allocated there, and a block of
 * another heap moves there. A size of 0 frees a block and returns NULL. */
void *tarn_heap_realloc(tarn_heap *heap, void *block, size_t size);

/* The private heap of a live block. NULL if the block is in the process's heap, if its heap has
 * been released, or if `block` is NULL. */
tarn_heap *tarn_heap_of(const void *block);

/* Sends this thread's tarn_malloc and its family to `heap`, and with libtarn-malloc its malloc and
 * new too. NULL means the process's heap. Returns the heap that was in use. A thread stops using a
 * heap when it ends the heap, or ends itself.
 *
 * End such a heap with tarn_heap_release: a library may still be using blocks in it. */
tarn_heap *tarn_heap_use(tarn_heap *heap);

/* Ends the heap, but leaves its live blocks valid, and returns how many there are. Its limit is
 * lifted, and its memory goes back as they are freed. Other threads may be freeing or resizing them
 * during the call. If another thread has the heap in use, the program stops with a message. Accepts
 * NULL. */
size_t tarn_heap_release(tarn_heap *heap);

/* Both free every block, and tarn_heap_destroy also ends the heap. No other call on the heap or on
 * one of its blocks may overlap. If another thread has the heap in use, the program stops with a
 * message. Both accept NULL. Linear in the backing memory, not in the blocks. */
void tarn_heap_clear(tarn_heap *heap);
void tarn_heap_destroy(tarn_heap *heap);

/* Exact, unless other threads are allocating or freeing during the call. */
tarn_heap_stats tarn_heap_get_stats(tarn_heap *heap);

/* Calls `visit` for each block that was live when the walk began, with its usable size and with no
 * lock held, so `visit` may allocate and free. Returns 0, or the first nonzero result of `visit`,
 * which stops the walk, or -1 if there is no memory for the list. Linear in the blocks. */
int tarn_heap_walk(tarn_heap *heap, int (*visit)(void *block, size_t size, void *context),
                   void *context);

TARN_API_END

#endif
