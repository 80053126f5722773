#include "heap/cache.h"

#include "malloc/thread.h"
#include "meta/metadata.h"

/* A heap that is hardly used is not worth a cache, nor a brief one a deep cache. */
enum { CALLS_WITHOUT_CACHE = 256, MISSES_WHILE_SHALLOW = 2048 };

THREAD_LOCAL struct tarn_heap *recent_heap;
struct cache_table no_caches;

/* The slots of the stacks up to this class's. Stacks are shorter from 256 bytes on, and again from
 * 1 KiB, so that a shallow cache just fits in 8 KiB. */
static size_t slots_through(bool deep, size_t size_class) {
    size_t small = 2 * min_size(size_class, 16) + min_size(excess_over(size_class, 16), 16);
    return (deep ? 128 : 9) * small + (deep ? 4 : 3) * excess_over(size_class, 32);
}

static size_t cache_size(bool deep) {
    return sizeof(struct heap_cache) + slots_through(deep, CLASS_COUNT - 1) * sizeof(void *);
}

static struct heap_cache *cache_create(bool deep) {
    struct heap_cache *cache = metadata_allocate(cache_size(deep), self.shard);
    if (!cache) return NULL;
    cache->deep = deep;
    for (size_t size_class = 1, first = 0, end; size_class < CLASS_COUNT;
         size_class++, first = end) {
        end = slots_through(deep, size_class);
        cache->stacks[size_class] = stack_in(cache->slots + first, end - first - 1);
    }
    return cache;
}

static bool takes_caches(const struct tarn_heap *heap) {
    return !heap->released && !heap->draining;
}

static void replace(struct tarn_heap *heap, struct heap_cache *old, struct heap_cache *cache) {
    cache->lock.next = (struct asymmetric_lock *)heap->all_caches;
    heap->all_caches = cache;
    store_relaxed(&load_relaxed(&heap->caches)->by_thread[thread_index], cache);
    if (!old) return;
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++)
        stack_copy(&cache->stacks[size_class], &old->stacks[size_class]);
    while (heap_cache_after(cache) != old) cache = heap_cache_after(cache);
    cache->lock.next = old->lock.next;
}

static bool has_table(struct tarn_heap *heap) { return load_relaxed(&heap->caches) != &no_caches; }

static bool add_table(struct tarn_heap *heap) {
    struct cache_table *table = metadata_allocate(sizeof *table, self.shard), *none = &no_caches;
    if (table && !atomic_compare_exchange_strong(&heap->caches, &none, table))
        metadata_free(table, sizeof *table);
    return table;
}

/* Gives this thread its first cache, or a deep one for `old`. */
static COLD void renew(struct tarn_heap *heap, struct heap_cache *old) {
    lock_release(&heap->lock);
    struct heap_cache *unused = has_table(heap) || add_table(heap) ? cache_create(old) : NULL;
    lock_acquire(&heap->lock);
    if (unused && takes_caches(heap)) {
        replace(heap, old, unused);
        unused = old;
    }
    if (!unused) return;
    lock_release(&heap->lock);
    metadata_free(unused, cache_size(unused->deep));
    lock_acquire(&heap->lock);
}

static NOINLINE struct heap_cache *open_slow(struct tarn_heap *heap, struct heap_cache *cache) {
    if (!takes_caches(heap)) return NULL;
    if (!cache) {
        if (heap->locked_calls++ < CALLS_WITHOUT_CACHE) return NULL;
        if (!thread_index) thread_index_take();
        if (!thread_index) return NULL;
        if (!heap_own_cache(heap)) renew(heap, NULL);
    } else if (!cache->deep) {
        renew(heap, cache);
    }
    return takes_caches(heap) ? heap_own_cache(heap) : NULL;
}

struct heap_cache *heap_cache_open(struct tarn_heap *heap) {
    struct heap_cache *cache = heap_own_cache(heap);
    if (unlikely(!cache || !takes_caches(heap) || ++cache->misses % MISSES_WHILE_SHALLOW == 0))
        cache = open_slow(heap, cache);
    if (cache) asymmetric_open(&cache->lock);
    return cache;
}

void heap_caches_close(struct tarn_heap *heap) {
    if (!heap->all_caches) return;
    struct heap_cache *own = heap_own_cache(heap);
    if (own) store_relaxed(&own->lock.open, false);
    heap->draining = true;
    lock_release(&heap->lock);
    asymmetric_close_all((struct asymmetric_lock *)heap->all_caches, NULL);
    lock_acquire(&heap->lock);
    heap->draining = false;
}

void heap_caches_discount(struct tarn_heap *heap, size_t *blocks, size_t *bytes) {
    for (struct heap_cache *cache = heap->all_caches; cache; cache = heap_cache_after(cache))
        for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++) {
            size_t count = stack_depth(&cache->stacks[size_class]);
            *blocks = excess_over(*blocks, count);
            *bytes = excess_over(*bytes, count * classes.size[size_class]);
        }
}

void heap_caches_clear(struct tarn_heap *heap) {
    for (struct heap_cache *cache = heap->all_caches; cache; cache = heap_cache_after(cache))
        for (struct stack *stack = cache->stacks + 1; stack < cache->stacks + CLASS_COUNT; stack++)
            stack_drop(stack, 0, stack_depth(stack));
}

void heap_caches_delete(struct tarn_heap *heap) {
    for (struct heap_cache *cache; (cache = heap->all_caches);) {
        heap->all_caches = heap_cache_after(cache);
        metadata_free(cache, cache_size(cache->deep));
    }
    if (has_table(heap)) metadata_free(load_relaxed(&heap->caches), sizeof no_caches);
}

/* The store to `top` completes a change, so the child keeps the blocks of threads that it lacks. */
void heap_caches_reset_in_child(struct tarn_heap *heap) {
    for (struct heap_cache *cache = heap->all_caches; cache; cache = heap_cache_after(cache)) {
        if (!load_relaxed(&cache->lock.busy)) continue;
        for (struct stack *stack = cache->stacks + 1; stack < cache->stacks + CLASS_COUNT; stack++)
            stack_set_top(stack, stack->top);
        asymmetric_leave(&cache->lock);
    }
}
