#include "check.h"

struct tally {
    size_t blocks, free, bytes;
};

enum fullness { FULL = 1, PARTLY = 2, EMPTY = 4 };

static void check_span(struct store *store, struct span *span) {
    assert_ptr_equal(span->owner, store);
    assert_int_equal(span->block_size, store->stride);
    assert_int_equal((uintptr_t)span->run.start % store->alignment, 0);
    size_t free = 0;
    for (size_t word = 0; word * 64 < span->capacity; word++)
        free += count_bits(span->free_bits[word]);
    assert_int_equal(free, span->free_count);
    if (store->lodged) return;

    size_t slack = store->stride <= STREAK_MOST_STRIDE;
    assert_true(span->capacity * store->stride + slack <= run_bytes(&span->run));
    assert_ptr_equal(page_run_if_tagged(run_first(&span->run), TAG_POOL), span);
    assert_ptr_equal(page_run_if_tagged(run_end(&span->run) - 1, TAG_POOL), span);
}

static struct tally check_list(struct store *store, struct list *list, unsigned allowed,
                               struct tally *total) {
    struct tally tally = {0};
    struct link *previous = NULL;
    for (struct link *link = list->first; link; previous = link, link = link->next) {
        struct span *span = (struct span *)link;
        assert_ptr_equal(link->previous, previous);
        check_span(store, span);
        assert_int_equal(span->list == SPANS_PURGED, list == &store->bin.spans[SPANS_PURGED]);
        assert_true(allowed & (!span->free_count                    ? FULL
                               : span->free_count == span->capacity ? EMPTY
                                                                    : PARTLY));
        tally.blocks += span->capacity;
        tally.free += span->free_count;
        tally.bytes += store->lodged ? span->capacity * store->stride : run_bytes(&span->run);
    }
    assert_ptr_equal(list->last, previous);
    total->blocks += tally.blocks;
    total->free += tally.free;
    total->bytes += tally.bytes;
    return tally;
}

/* Returns its bytes. */
static size_t check_store(struct store *store) {
    struct tally total = {0};
    unsigned in_bin = store->lodged ? PARTLY | EMPTY : PARTLY;
    check_list(store, &store->bin.spans[SPANS_PURGED], in_bin, &total);
    check_list(store, &store->bin.spans[SPANS_OPEN], in_bin, &total);
    assert_int_equal(total.free, store->bin.free_blocks);
    check_list(store, &store->full, FULL, &total);
    assert_int_equal(total.blocks, store->bin.blocks);
    if (store->tours) assert_int_equal(total.blocks, 0);
    check_list(store, &store->toured, store->tours ? FULL | PARTLY | EMPTY : 0, &total);
    assert_int_equal(check_list(store, &store->spare, EMPTY, &total).bytes, store->spare_bytes);
    assert_int_equal(total.blocks, store->capacity);
    assert_int_equal(total.blocks - total.free, store->taken);
    assert_true(store->capacity >= store->reserved);
    return total.bytes;
}

static void check_stretch(struct store *store, uintptr_t first, uintptr_t end, uintptr_t step) {
    if (first == end) return;
    assert_true(store_has_taken(store, (void *)first));
    assert_true(store_has_taken(store, (void *)(end - step)));
    if (!store->lodged) assert_ptr_equal(span_of((void *)first), span_of((void *)(end - step)));
}

static void check_front(struct pool_front *front, struct store *store) {
    struct tarn_front *path = front->path;
    assert_true(-(ptrdiff_t)front->depth <= path->limit && path->limit <= path->top);
    assert_true(path->top <= 0);
    if (path->step || !path->newest) assert_int_equal(path->limit, 0);
    if (!path->step) assert_int_equal(path->expected | front->streak_first, 0);
    if (store->tours) assert_int_equal(path->newest | front_count(front, store->stride), 0);

    if (path->newest > TARN_FRONT_VACANT) assert_true(store_has_taken(store, (void *)path->newest));
    for (ptrdiff_t index = path->top; index; index++)
        assert_true(store_has_taken(store, path->bottom[index].object));
    check_stretch(store, path->next, path->end, store->stride);
    check_stretch(store, front->streak_first, path->expected, path->step);
}

void check_depot(struct depot *depot) {
    size_t bytes = depot->outside_bytes;
    for (size_t index = 0; index < depot->store_count; index++) {
        struct store *store = &depot->stores[index];
        bytes += check_store(store);
        for (struct lane *lane = depot->common; lane; lane = lane_after(lane))
            check_front(&lane->fronts[index], store);
    }
    assert_null(depot->account.retired.first);
    assert_int_equal(bytes, account_bytes(&depot->account));
    assert_true(bytes <= max_size(depot->account.budget.limit, PAGE_BYTES));
    if (!depot->stores->lodged) assert_true(bytes <= depot->account.peak);
    if (depot->watch) assert_int_equal(bytes, 0);
}
