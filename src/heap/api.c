/* The functions of <tarn/heap.h>, and what the rest of the process may ask of a private heap. */
#include <tarn/heap.h>

#include "heap/cache.h"
#include "heap/reclaim.h"
#include "malloc/general.h"
#include "malloc/thread.h"
#include "meta/metadata.h"
#include "os/process.h"
#include "runtime/hooks.h"
#include "runtime/watch.h"

#include <string.h>

/* The caller holds the lock. */
static tarn_heap_stats stats_of(tarn_heap *heap) {
    tarn_heap_stats stats = {.blocks = heap->blocks,
                             .used = heap->bytes,
                             .backing = budget_charged(&heap->budget),
                             .refusals = load_relaxed(&heap->refusals)};
    heap_caches_discount(heap, &stats.blocks, &stats.used);
    if (heap->watch) {
        stats.blocks = watch_count(heap->watch);
        stats.used = watch_bytes(heap->watch);
        stats.refusals = load_relaxed(&heap->watch->refusals);
    }
    stats.peak = max_size(budget_peak(&heap->budget), stats.backing);
    return stats;
}

tarn_heap_stats tarn_heap_get_stats(tarn_heap *heap) {
    lock_acquire(&heap->lock);
    tarn_heap_stats stats = stats_of(heap);
    lock_release_and_leave(&heap->lock);
    return stats;
}

/* As an owner */

static void measure(struct owner *owner, size_t *live, size_t *backing) {
    tarn_heap_stats stats = stats_of((tarn_heap *)owner);
    *live = stats.used;
    *backing = stats.backing;
}

static void each_lock(struct owner *owner, void (*action)(struct lock *)) {
    action(&((tarn_heap *)owner)->reclaim_lock);
    action(&((tarn_heap *)owner)->lock);
}

static size_t trim(struct owner *owner) {
    return private_reclaim((tarn_heap *)owner, RECLAIM_PURGE);
}

static struct lock *measure_lock(struct owner *owner) { return &((tarn_heap *)owner)->lock; }

static const struct owner_kind heap_kind = {"heap", measure, each_lock, trim, measure_lock};

static void reset_in_child(struct owner *owner, void *context) {
    (void)context;
    if (owner->kind != &heap_kind) return;
    tarn_heap *heap = (tarn_heap *)owner;
    store_relaxed(&heap->users, heap == self.heap);
    heap_caches_reset_in_child(heap);
}

void private_reset_in_child(void) {
    thread_indexes_reset_in_child();
    owners_each(reset_in_child, NULL);
}

/* The limit */

static tarn_heap *heap_of_budget(struct budget *budget) {
    return (tarn_heap *)((char *)budget - offsetof(tarn_heap, budget));
}

static void give_back(struct budget *budget) {
    private_reclaim(heap_of_budget(budget), RECLAIM_PURGE | RECLAIM_HOLES);
}

static void free_record(struct budget *budget) {
    tarn_heap *heap = heap_of_budget(budget);
    heap_caches_delete(heap);
    for (struct heap_bin *bin; (bin = heap->all_bins);) {
        heap->all_bins = bin->older;
        metadata_free(bin, sizeof *bin);
    }
    metadata_free(heap, sizeof *heap);
}

static const struct budget_kind heap_budget = {.give_back = give_back, .end = free_record};

size_t tarn_heap_set_limit(tarn_heap *heap, size_t limit) {
    if (!heap) return tarn_set_limit(limit);
    size_t before = budget_set_limit(&heap->budget, limit);
    if (limit && budget_charged(&heap->budget) > limit) budget_reclaim(&heap->budget);
    return before;
}

void tarn_heap_on_limit(tarn_heap *heap, tarn_limit_callback *callback, void *context) {
    if (heap)
        budget_set_callback(&heap->budget, callback, context);
    else
        tarn_on_limit(callback, context);
}

/* Allocating */

tarn_heap *tarn_heap_create(const tarn_heap_options *options) {
    tarn_heap_options chosen = options ? *options : (tarn_heap_options){0};
    if (SETS_RESERVED(&chosen)) return fail_with(EINVAL);
    tarn_heap *heap = metadata_allocate(sizeof *heap, thread_shard());
    if (!heap) return out_of_memory();
    if (watch_wanted(WATCH_HEAP)) {
        heap->watch = watch_create(WATCH_HEAP, chosen.name, 0);
        if (!heap->watch) {
            metadata_free(heap, sizeof *heap);
            return NULL;
        }
    }
    store_relaxed(&heap->caches, &no_caches);
    heap->lock.rank = RANK_OWNER;
    budget_init(&heap->budget, NULL, chosen.limit);
    heap->budget.kind = &heap_budget;
    if (heap->watch) watch_draw_on(heap->watch, &heap->budget);
    owner_register(&heap->owner, &heap_kind, chosen.name);
    return heap;
}

/* A mode allocates from the heap that the thread is using. */
static NOINLINE void *allocate_in_mode(tarn_heap *heap, size_t size, size_t alignment,
                                       bool zeroed) {
    tarn_heap *in_use = self.heap;
    self.heap = heap;
    void *block = malloc_mode->allocate(size, alignment, zeroed ? CALL_ZEROED : BY_MALLOC);
    self.heap = in_use;
    return block;
}

static NOINLINE void *allocate(tarn_heap *heap, size_t size, size_t alignment, bool zeroed) {
    engine_ensure_started();
    if (unlikely(malloc_mode)) return allocate_in_mode(heap, size, alignment, zeroed);
    const struct sampler *active = atomic_load(&sampler);
    bool sampled = active && (thread_count(size) || size > SMALL_MOST);
    void *block = general_allocate_in(heap, size, alignment, zeroed);
    if (sampled) active->consider(block, size);
    return block;
}

void *tarn_heap_alloc(tarn_heap *heap, size_t size) {
    if (unlikely(!heap) || unlikely(load_relaxed(&sampler))) return allocate(heap, size, 1, false);
    void *block = private_try_allocate(heap, size);
    if (likely(block)) return block;
    if (unlikely(malloc_mode)) return allocate(heap, size, 1, false);
    return private_allocate_missed(heap, size);
}

void *tarn_heap_calloc(tarn_heap *heap, size_t count, size_t size) {
    if (__builtin_mul_overflow(count, size, &size)) size = SIZE_MAX;
    return allocate(heap, size, 1, true);
}

void *tarn_heap_aligned_alloc(tarn_heap *heap, size_t alignment, size_t size) {
    if (!is_power_of_two(alignment)) return fail_with(EINVAL);
    if (alignment <= BLOCK_ALIGNMENT) return tarn_heap_alloc(heap, size);
    return allocate(heap, size, alignment, false);
}

void *tarn_heap_realloc(tarn_heap *heap, void *block, size_t size) {
    if (!block) return tarn_heap_alloc(heap, size);
    if (!size || tarn_heap_of(block) == heap) return tarn_realloc(block, size);
    size_t kept = min_size(size, tarn_usable_size(block));
    void *moved = tarn_heap_alloc(heap, size);
    if (!moved) return NULL;
    memcpy(moved, block, kept);
    tarn_free(block);
    return moved;
}

tarn_heap *tarn_heap_of(const void *block) {
    if (!block) return NULL;
    if (unlikely(malloc_mode)) {
        struct budget *budget = watch_budget_of(block, WATCH_HEAP);
        return budget ? heap_of_budget(budget) : NULL;
    }
    tarn_heap *heap = tag_is_private((unsigned)address_tag(block)) ? span_of(block)->owner : NULL;
    return heap && !load_relaxed(&heap->released) ? heap : NULL;
}

/* Using and ending */

tarn_heap *tarn_heap_use(tarn_heap *heap) {
    tarn_heap *last = self.heap;
    if (heap == last) return last;
    if (heap) {
        thread_shard();
        if (self.stage == THREAD_ENDED) os_thread_watch(); /* in a destructor that follows ours */
        atomic_fetch_add(&heap->users, 1);
    }
    self.heap = heap;
    thread_choose_path();
    if (last) atomic_fetch_sub(&last->users, 1);
    return last;
}

void private_thread_end(void) {
    tarn_heap_use(NULL);
    thread_index_leave();
}

static void require_no_other_user(tarn_heap *heap, const char *caller) {
    if (atomic_load(&heap->users) > (heap == self.heap))
        message_stop("%s: the heap %p is in use: another thread is using it for its malloc", caller,
                     (void *)heap);
}

/* Measures must not find a watch that is gone. */
static struct watch *begin_ending(tarn_heap *heap, const char *caller) {
    require_no_other_user(heap, caller);
    if (self.heap == heap) tarn_heap_use(NULL);
    budget_set_limit(&heap->budget, 0);
    budget_set_callback(&heap->budget, NULL, NULL);
    struct watch *watch = heap->watch;
    if (!watch) return NULL;
    lock_acquire(&heap->lock);
    heap->watch = NULL;
    lock_release_and_leave(&heap->lock);
    return watch;
}

static void clear(tarn_heap *heap) {
    const struct sampler *active = atomic_load(&sampler);
    if (active) active->forget_heap(heap);
    private_clear(heap);
}

void tarn_heap_clear(tarn_heap *heap) {
    if (!heap) return;
    require_no_other_user(heap, __func__);
    if (heap->watch) watch_rewind(heap->watch, 0, END_RESET);
    clear(heap);
}

void tarn_heap_destroy(tarn_heap *heap) {
    if (!heap) return;
    struct watch *watch = begin_ending(heap, __func__);
    if (watch) watch_destroy(watch);
    clear(heap);
    private_delete(heap);
}

size_t tarn_heap_release(tarn_heap *heap) {
    if (!heap) return 0;
    struct watch *watch = begin_ending(heap, __func__);
    size_t survivors = watch ? watch_abandon(watch) : 0;
    struct list retired = {0};
    lock_acquire(&heap->reclaim_lock);
    lock_acquire(&heap->lock);
    private_collect(heap, &retired);
    store_relaxed(&heap->released, true);
    survivors += heap->blocks;
    lock_release(&heap->reclaim_lock);
    private_unlock_after_free(heap, &retired);
    return survivors;
}
