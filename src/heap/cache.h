/* A heap's cache is some of its free blocks, which one thread takes and returns with no lock and no
 * atomic instruction. It belongs to the heap, and the thread finds it by its index. The stacks are
 * those of a thread's cache, with the same marks against double frees.
 *
 * Any thread can close it and take the blocks back, as a limit, a trim or a release requires. No
 * thread gets an index while a mode is set, so a hit needs no test for one. */
#ifndef TARN_HEAP_CACHE_H
#define TARN_HEAP_CACHE_H

#include "heap/private.h"
#include "tcache/tcache.h"

struct heap_cache {
    struct asymmetric_lock lock;
    bool deep; /* it has missed often, and has been given longer stacks */
    unsigned misses;
    struct stack stacks[MIXED_CLASS + 1]; /* the first and the last are both empty and full */
    void *slots[];
};

struct cache_table {
    _Atomic(struct heap_cache *) by_thread[THREAD_INDEX_COUNT];
};
extern INTERNAL struct cache_table no_caches;

ALWAYS_INLINE struct heap_cache *heap_own_cache(struct tarn_heap *heap) {
    struct cache_table *table = atomic_load_explicit(&heap->caches, memory_order_acquire);
    return load_relaxed(&table->by_thread[thread_index]);
}

static inline struct heap_cache *heap_cache_after(struct heap_cache *cache) {
    return (struct heap_cache *)cache->lock.next;
}

/* Where this thread freed last. That heap may be gone. */
extern INTERNAL THREAD_LOCAL struct tarn_heap *recent_heap;

/* A block from this thread's cache, or NULL. */
ALWAYS_INLINE void *private_try_allocate(struct tarn_heap *heap, size_t size) {
    struct heap_cache *cache = heap_own_cache(heap);
    if (unlikely(size > SMALL_MOST) || unlikely(!cache)) return NULL;
    struct stack *stack = &cache->stacks[class_of(size)];
    bool hit = likely(asymmetric_enter(&cache->lock)) && likely(!stack_is_empty(stack));
    void *block = hit ? stack_pop(stack) : NULL;
    asymmetric_leave(&cache->lock);
    return block;
}

/* Takes a pointer whose page has this private tag. Succeeds if it fits in this thread's cache. */
ALWAYS_INLINE bool private_try_free(void *block, unsigned tag) {
    struct span *span = span_of(block);

    /* Guessing the heap lets the processor load the cache while it still waits for the span. */
    struct tarn_heap *heap = recent_heap;
    uintptr_t difference = (uintptr_t)heap ^ (uintptr_t)span->owner;
    settle_in_register(difference);
    if (unlikely(difference)) {
        heap = recent_heap = span->owner;
        settle_in_register(heap);
    }
    struct heap_cache *cache = heap_own_cache(heap);
    if (unlikely(!cache) || unlikely((uintptr_t)block % BLOCK_ALIGNMENT)) return false;
    struct stack *stack = &cache->stacks[private_class_of_tag(tag)];
    bool pushed = likely(asymmetric_enter(&cache->lock)) && stack_push(stack, block);
    asymmetric_leave(&cache->lock);
    return pushed;
}

/* The caller of these holds the heap's lock. */

/* This thread's cache, now open; or NULL if it gets none. Each call counts as a miss. It may let go
 * of the lock for a while, so the caller has a block or a handle that keeps the heap alive. */
struct heap_cache *heap_cache_open(struct tarn_heap *heap);

/* Closes every cache, and waits until no thread is inside one, for which it lets go of the lock.
 * The caller holds `reclaim_lock` too. */
void heap_caches_close(struct tarn_heap *heap);

/* Subtracts what the caches hold. */
void heap_caches_discount(struct tarn_heap *heap, size_t *blocks, size_t *bytes);

/* Forgets the blocks in the caches. */
void heap_caches_clear(struct tarn_heap *heap);

/* These two need no lock, but a heap that nobody else is using. */
void heap_caches_delete(struct tarn_heap *heap);
void heap_caches_reset_in_child(struct tarn_heap *heap);

#endif
