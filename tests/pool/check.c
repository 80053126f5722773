#include "check.h"

struct tally {
    size_t blocks, free, bytes;
};

enum fullness { FULL = 1, PARTLY = 2, EMPTY = 4 };

static void check_span(struct slab_list *slabs, struct span *span) {
    assert_ptr_equal(span->owner, slabs);
    assert_int_equal(span->block_size, slabs->stride);
    assert_int_equal((uintptr_t)span->run.start % slabs->alignment, 0);
    size_t free = 0;
    for (size_t word = 0; word * 64 < span->capacity; word++)
        free += count_bits(span->free_bits[word]);
    assert_int_equal(free, span->free_count);
    if (slabs->buffer_spans) return;

    size_t slack = slabs->stride <= STREAK_MOST_STRIDE;
    assert_true(span->capacity * slabs->stride + slack <= run_bytes(&span->run));
    assert_ptr_equal(page_run_if_tagged(run_first(&span->run), TAG_POOL), span);
    assert_ptr_equal(page_run_if_tagged(run_end(&span->run) - 1, TAG_POOL), span);
}

static struct tally check_list(struct slab_list *slabs, struct list *list, unsigned allowed,
                               struct tally *total) {
    struct tally tally = {0};
    struct link *previous = NULL;
    for (struct link *link = list->first; link; previous = link, link = link->next) {
        struct span *span = (struct span *)link;
        assert_ptr_equal(link->previous, previous);
        check_span(slabs, span);
        assert_int_equal(span->list == SPANS_PURGED, list == &slabs->bin.spans[SPANS_PURGED]);
        assert_true(allowed & (!span->free_count                    ? FULL
                               : span->free_count == span->capacity ? EMPTY
                                                                    : PARTLY));
        tally.blocks += span->capacity;
        tally.free += span->free_count;
        tally.bytes += slabs->buffer_spans ? span->capacity * slabs->stride : run_bytes(&span->run);
    }
    assert_ptr_equal(list->last, previous);
    total->blocks += tally.blocks;
    total->free += tally.free;
    total->bytes += tally.bytes;
    return tally;
}

/* Returns its bytes. */
static size_t check_store(struct slab_list *slabs) {
    struct tally total = {0};
    unsigned in_bin = slabs->buffer_spans ? PARTLY | EMPTY : PARTLY;
    check_list(slabs, &slabs->bin.spans[SPANS_PURGED], in_bin, &total);
    check_list(slabs, &slabs->bin.spans[SPANS_OPEN], in_bin, &total);
    assert_int_equal(total.free, slabs->bin.free_blocks);
    check_list(slabs, &slabs->full, FULL, &total);
    assert_int_equal(total.blocks, slabs->bin.blocks);
    if (slabs->iterations) assert_int_equal(total.blocks, 0);
    check_list(slabs, &slabs->iterated, slabs->iterations ? FULL | PARTLY | EMPTY : 0, &total);
    assert_int_equal(check_list(slabs, &slabs->spare, EMPTY, &total).bytes, slabs->spare_bytes);
    assert_int_equal(total.blocks, slabs->capacity);
    assert_int_equal(total.blocks - total.free, slabs->taken);
    assert_true(slabs->capacity >= slabs->reserved);
    return total.bytes;
}

static void check_stretch(struct slab_list *slabs, uintptr_t first, uintptr_t end, uintptr_t step) {
    if (first == end) return;
    assert_true(slab_list_has_taken(slabs, (void *)first));
    assert_true(slab_list_has_taken(slabs, (void *)(end - step)));
    if (!slabs->buffer_spans)
        assert_ptr_equal(span_of((void *)first), span_of((void *)(end - step)));
}

static void check_front(struct local_cache *cache, struct slab_list *slabs) {
    struct tarn_front *front = cache->front;
    assert_true(-(ptrdiff_t)cache->depth <= front->limit && front->limit <= front->top);
    assert_true(front->top <= 0);
    if (front->step || !front->newest) assert_int_equal(front->limit, 0);
    if (!front->step) assert_int_equal(front->expected | cache->streak_first, 0);
    if (slabs->iterations)
        assert_int_equal(front->newest | local_cache_count(cache, slabs->stride), 0);

    if (front->newest > TARN_FRONT_VACANT)
        assert_true(slab_list_has_taken(slabs, (void *)front->newest));
    for (ptrdiff_t index = front->top; index; index++)
        assert_true(slab_list_has_taken(slabs, front->bottom[index].object));
    check_stretch(slabs, front->next, front->end, slabs->stride);
    check_stretch(slabs, cache->streak_first, front->expected, front->step);
}

void check_core(struct pool_core *core) {
    size_t bytes = core->outside_bytes;
    for (size_t index = 0; index < core->class_count; index++) {
        struct slab_list *slabs = &core->slabs[index];
        bytes += check_store(slabs);
        for (struct cache_set *set = core->common; set; set = cache_set_after(set))
            check_front(&set->caches[index], slabs);
    }
    assert_null(core->account.retired.first);
    assert_int_equal(bytes, account_bytes(&core->account));
    assert_true(bytes <= max_size(core->account.budget.limit, PAGE_BYTES));
    if (!core->slabs->buffer_spans) assert_true(bytes <= core->account.peak);
    if (core->watch) assert_int_equal(bytes, 0);
}
