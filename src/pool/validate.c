/* One walk over a core's spans and caches adds up what its counts ought to say. */
#include "pool/core.h"

#include "pool/loan.h"
#include "pool/slice.h"

struct sums {
    size_t blocks, free, bytes;
};

static void validate_span(const struct slab_list *slabs, const struct span *span) {
    ASSERT(span->owner == slabs && span->block_size == slabs->stride);
    ASSERT((uintptr_t)span->run.start % slabs->alignment == 0);
    size_t free = 0;
    for (size_t word = 0; word * 64 < span->capacity; word++)
        free += count_bits(span->free_bits[word]);
    ASSERT(free == span->free_count);
    if (slabs->buffer_spans) return;

    size_t used = span->capacity * slabs->stride + (slabs->stride <= STREAK_MOST_STRIDE);
    if (span_is_slice(span)) {
        ASSERT(used <= SLICE_BYTES && !span->purged);
        ASSERT(slab_list_has_taken(slabs->account->slices, span->run.start));
        ASSERT(slice_at(span_of(span->run.start), span->run.start) == span);
        return;
    }
    ASSERT(used <= run_bytes(&span->run));
    ASSERT(page_run_if_tagged(run_first(&span->run), TAG_POOL) == &span->run);
    ASSERT(page_run_if_tagged(run_end(&span->run) - 1, TAG_POOL) == &span->run);
}

static bool belongs_in(const struct slab_list *slabs, const struct span *span, unsigned place) {
    bool empty = span->free_count == span->capacity;
    switch (place) {
    case SLABS_SPARE: return empty && !span->purged;
    case SLABS_ITERATED: return slabs->iterations;
    case SLABS_PURGED: return span->purged && span->free_count && !empty;
    case SLABS_FULL: return !span->purged && !span->free_count;
    default: return !span->purged && span->free_count && (!empty || slabs->buffer_spans);
    }
}

static struct sums validate_place(const struct slab_list *slabs, unsigned place) {
    struct sums sums = {0};
    const struct span *previous = NULL;
    for (struct span *span = slab_list_first(slabs, place); span; span = span_after(span)) {
        ASSERT((struct span *)span->run.link.previous == previous && span->list == place);
        ASSERT(belongs_in(slabs, span, place));
        ASSERT(place != SLABS_PURGED || !span->touched || !previous || previous->touched);
        validate_span(slabs, span);
        sums.blocks += span->capacity;
        sums.free += span->free_count;
        sums.bytes += slabs->buffer_spans ? span->capacity * slabs->stride
                                          : run_bytes(&span->run) - span_purged_bytes(span);
        previous = span;
    }
    ASSERT((struct span *)slabs->spans[place].last == previous);
    return sums;
}

/* Returns the bytes that it is charged for. */
static size_t validate_slab_list(const struct slab_list *slabs) {
    struct sums total = {0}, sums[SLAB_LISTS];
    for (unsigned place = 0; place < SLAB_LISTS; place++) {
        sums[place] = validate_place(slabs, place);
        total.blocks += sums[place].blocks;
        total.free += sums[place].free;
        total.bytes += sums[place].bytes;
    }
    ASSERT(slabs->at_hand == sums[SLABS_OPEN].free + sums[SLABS_EXAMINED].free);
    ASSERT(slabs->spare_bytes == sums[SLABS_SPARE].bytes);
    if (slabs->iterations)
        ASSERT(total.blocks == sums[SLABS_SPARE].blocks + sums[SLABS_ITERATED].blocks);
    else
        ASSERT(slabs->purged_capacity == sums[SLABS_PURGED].blocks);
    ASSERT(load_relaxed(&slabs->capacity) == total.blocks);
    if (!load_relaxed(&slabs->account->loans))
        ASSERT(load_relaxed(&slabs->taken) == total.blocks - total.free);
    ASSERT(slab_list_paid_capacity(slabs) >= slabs->reserved);
    return total.bytes;
}

static bool is_out(const struct slab_list *slabs, const void *block) {
    return slab_list_has_taken(slabs, block) || loan_may_be(slabs->account, block, slabs->stride);
}

static void validate_stretch(const struct slab_list *slabs, uintptr_t first, uintptr_t end,
                             uintptr_t step) {
    if (first == end) return;
    ASSERT(is_out(slabs, (void *)first));
    ASSERT(is_out(slabs, (void *)(end - step)));
    ASSERT(slabs->buffer_spans || span_of((void *)first) == span_of((void *)(end - step)));
}

static void validate_cache(const struct local_cache *cache, const struct slab_list *slabs) {
    const struct tarn_front *front = cache->front;
    ASSERT(-(ptrdiff_t)cache->depth <= front->limit && front->limit <= front->top);
    ASSERT(front->top <= 0);
    if (front->step || !front->newest) ASSERT(!front->limit);
    if (!front->step) ASSERT(!front->expected && !cache->streak_first);
    if (slabs->iterations) ASSERT(!front->newest && !local_cache_count(cache, slabs->stride));

    if (front->newest > TARN_FRONT_VACANT) ASSERT(is_out(slabs, (void *)front->newest));
    for (ptrdiff_t index = front->top; index; index++)
        ASSERT(is_out(slabs, front->bottom[index].object));
    validate_stretch(slabs, front->next, front->end, slabs->stride);
    validate_stretch(slabs, cache->streak_first, front->expected, front->step);
}

void core_validate(struct pool_core *core) {
    const struct account *account = &core->account;
    size_t bytes = load_relaxed(&core->outside_bytes);
    if (account->slices) bytes += validate_slab_list(account->slices);
    for (size_t index = 0; index < core->class_count; index++) {
        bytes += validate_slab_list(&core->slabs[index]);
        for (struct cache_set *set = core->common; set; set = cache_set_after(set))
            validate_cache(&set->caches[index], &core->slabs[index]);
    }
    ASSERT(!account->retired.first);
    ASSERT(bytes == account_bytes(account) && bytes <= budget_peak(&account->budget));
    ASSERT(bytes <= max_size(load_relaxed(&account->budget.limit), PAGE_BYTES));
    ASSERT(!core->watch || !bytes);
}
