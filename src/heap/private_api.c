/* The functions of <tarn/heap.h>, and what the rest of the process may ask of a private heap. */
#include <tarn/heap.h>

#include "heap/private_front.h"
#include "malloc/general.h"
#include "malloc/thread.h"
#include "meta/metadata.h"
#include "os/process.h"
#include "runtime/hooks.h"
#include "runtime/watch.h"

/* The caller holds the lock. */
static tarn_heap_stats stats_of(tarn_heap *heap) {
    tarn_heap_stats stats = {.blocks = heap->blocks,
                             .used = heap->bytes,
                             .backing = budget_charged(&heap->budget),
                             .refusals = load_relaxed(&heap->refusals)};
    fronts_discount(heap, &stats.blocks, &stats.used);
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
    action(&((tarn_heap *)owner)->lock);
}

/* This must not end the heap: a released one without blocks is waiting to be unregistered. */
static size_t trim(struct owner *owner) {
    tarn_heap *heap = (tarn_heap *)owner;
    struct list empty = {0};
    size_t purged = 0;
    lock_acquire(&heap->lock);
    private_collect(heap, &empty);
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++)
        while (heap->bins[size_class].spans[SPANS_OPEN].last)
            purged += bin_purge_one(&heap->bins[size_class]);
    private_release_runs(heap, &empty);
    lock_release_and_leave(&heap->lock);
    return purged;
}

static struct lock *measure_lock(struct owner *owner) { return &((tarn_heap *)owner)->lock; }

static const struct owner_kind heap_kind = {"heap", measure, each_lock, trim, measure_lock};

static void reset_in_child(struct owner *owner, void *context) {
    (void)context;
    if (owner->kind != &heap_kind) return;
    tarn_heap *heap = (tarn_heap *)owner;
    store_relaxed(&heap->users, heap == self.heap);
    fronts_reset_in_child(heap);
}

void private_reset_in_child(void) {
    thread_indexes_reset_in_child();
    owners_each(reset_in_child, NULL);
}

/* The limit */

static tarn_heap *heap_of_budget(struct budget *budget) {
    return (tarn_heap *)((char *)budget - offsetof(tarn_heap, budget));
}

static void give_back(struct budget *budget) { trim(&heap_of_budget(budget)->owner); }

static void free_record(struct budget *budget) {
    fronts_delete(heap_of_budget(budget));
    metadata_free(heap_of_budget(budget), sizeof(tarn_heap));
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
    void *block = likely(heap) ? private_try_allocate(heap, size) : NULL;
    return likely(block) ? block : allocate(heap, size, 1, false);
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
    struct list empty = {0};
    lock_acquire(&heap->lock);
    heap->released = true;
    private_collect(heap, &empty);
    survivors += heap->blocks;
    private_unlock(heap, &empty);
    return survivors;
}

/* Walking */

struct sighting {
    void *block;
    size_t size;
};

static struct sighting *list_blocks(const struct list *spans, struct sighting *next) {
    for (struct link *link = spans->first; link; link = link->next) {
        struct span *span = (struct span *)link;
        if (!span->capacity) *next++ = (struct sighting){span->run.start, run_bytes(&span->run)};
        for (size_t i = 0; (i = span_find(span, i, false)) < span->capacity; i++)
            *next++ = (struct sighting){span_block(span, i), span->block_size};
    }
    return next;
}

int tarn_heap_walk(tarn_heap *heap, int (*visit)(void *block, size_t size, void *context),
                   void *context) {
    if (heap->watch) return watch_each(heap->watch, visit, context);
    struct list empty = {0};
    lock_acquire(&heap->lock);
    private_collect(heap, &empty);
    size_t bytes = (heap->blocks + 1) * sizeof(struct sighting);
    struct sighting *list = metadata_allocate(bytes, self.shard), *end = list;
    if (list) {
        end = list_blocks(&heap->large_blocks, list_blocks(&heap->full_spans, end));
        for (struct bin *bin = heap->bins; bin < heap->bins + CLASS_COUNT; bin++)
            end = list_blocks(&bin->spans[SPANS_PURGED], list_blocks(&bin->spans[SPANS_OPEN], end));
    }
    private_unlock(heap, &empty);
    if (!list) return fail_status(ENOMEM);
    int result = 0;
    for (struct sighting *next = list; next < end && !result; next++)
        result = visit(next->block, next->size, context);
    metadata_free(list, bytes);
    return result;
}
