/* Showing a pool's live objects to a callback: to list, finalise or move them. */
#include "pool/pool.h"

static struct span *first_span(struct store *store) { return (struct span *)store->toured.first; }
static struct span *next_span(struct span *span) { return (struct span *)span->run.link.next; }

/* With the fronts drained, the bitmaps tell the whole truth. The fronts stay closed to the end. */
static void begin_tour(struct depot *depot) {
    depot_lock_all(depot);
    depot_drain(depot);
    store_begin_tour(depot->stores);
    depot_unlock(depot);
}

/* Listing */

struct visitor {
    int (*visit)(void *object, void *context);
    void *context;
};

static int visit_watched(void *object, size_t size, void *context) {
    (void)size;
    struct visitor *visitor = context;
    return visitor->visit(object, visitor->context);
}

/* The word is read anew for each object, since the visitor may have freed the next. */
static int visit_span(struct span *span, struct visitor visitor) {
    for (size_t index = 0; index < span->capacity; index++) {
        if (span_is_free(span, index) && (index = span_find(span, index, false)) == span->capacity)
            break;
        int result = visitor.visit(span_block(span, index), visitor.context);
        if (result) return result;
    }
    return 0;
}

int tarn_pool_each(tarn_pool *handle, int (*visit)(void *object, void *context), void *context) {
    struct depot *depot = &pool_of(handle)->depot;
    struct visitor visitor = {visit, context};
    if (depot->watch) return watch_each(depot->watch, visit_watched, &visitor);

    begin_tour(depot);
    int result = 0;
    /* Spans that the visitor adds come after this one, and would let it go on for ever. */
    struct span *last = (struct span *)depot->stores->toured.last;
    for (struct span *span = first_span(depot->stores); span && !result;
         span = span == last ? NULL : next_span(span))
        result = visit_span(span, visitor);
    depot_lock(depot);
    store_end_tour(depot->stores);
    depot_unlock(depot);
    return result;
}

static int finalize_one(void *object, void *context) {
    struct pool *pool = context;
    pool->finalize(object, pool->context);
    return 0;
}

void pool_finalize_all(struct pool *pool) {
    if (pool->depot.stores->tours || pool->finalizing)
        message_stop("a pool was cleared or destroyed from inside one of its callbacks");
    if (!pool->finalize) return;
    pool->finalizing = true;
    tarn_pool_each(&pool->handle, finalize_one, pool);
    pool->finalizing = false;
}

/* Compacting. The spans are put in order from the fullest to the emptiest. One finger then goes up
 * through the free blocks and another down through the objects, until they meet. */

enum { GRADES = 32 };

static void sort_by_fullness(struct list *spans) {
    struct list grades[GRADES + 1] = {0};
    for (struct span *span; (span = list_pop(spans));) {
        size_t grade = ((size_t)span->free_count * GRADES + span->capacity - 1) / span->capacity;
        list_push_back(&grades[grade], &span->run.link);
    }
    for (size_t grade = 0; grade <= GRADES; grade++)
        for (struct link *link; (link = list_pop(&grades[grade]));) list_push_back(spans, link);
}

struct finger {
    struct span *span;
    size_t index;
};

/* Moves `from` down to the next object. Fails if that would pass the span `stop`. */
static bool find_object(struct finger *from, const struct span *stop) {
    for (;;) {
        for (; from->index; from->index = align_down(from->index - 1, 64)) {
            size_t below = from->index - 1;
            uint64_t live = ~from->span->free_bits[below / 64] & bit_range(0, below % 64 + 1);
            if (!live) continue;
            from->index = align_down(below, 64) + highest_bit(live);
            return true;
        }
        if (from->span == stop) return false;
        from->span = (struct span *)from->span->run.link.previous;
        from->index = from->span->capacity;
    }
}

/* Moves `to` up to a free block. Fails if there is none before `from`. */
static bool find_room(struct finger *to, struct finger from) {
    for (;; *to = (struct finger){next_span(to->span), 0}) {
        to->index = span_find(to->span, to->index, true);
        if (to->span == from.span) return to->index < from.index;
        if (to->index < to->span->capacity) return true;
    }
}

static void gather(struct depot *depot, bool (*move)(void *, void *, void *), void *context) {
    struct store *store = depot->stores;
    struct span *last = (struct span *)store->toured.last;
    struct finger to = {first_span(store), 0}, from = {last, last->capacity};
    while (find_object(&from, to.span) && find_room(&to, from)) {
        void *source = span_block(from.span, from.index);
        void *target = store_take_at(store, to.span, to.index);
        depot_unlock(depot);
        bool moved = move(source, target, context);
        if (moved) sampled_move(depot->sampled, source, target);
        depot_lock(depot);
        store_put(store, moved ? &source : &target, 1);
    }
}

size_t tarn_pool_compact(tarn_pool *handle, bool (*move)(void *from, void *to, void *context),
                         void *context) {
    struct depot *depot = &pool_of(handle)->depot;
    struct store *store = depot->stores;
    if (store->tours) message_stop("a pool was compacted from inside one of its callbacks");
    begin_tour(depot);
    depot_lock(depot);
    sort_by_fullness(&store->toured);
    if (store->toured.first) gather(depot, move, context);
    depot_unlock(depot);

    depot_lock_all(depot);
    store_end_tour(store);
    return depot_trim_and_unlock(depot);
}
