/* Showing a pool's live objects to a callback: to list, finalise or move them. */
#include "pool/pool.h"

static struct list *iterated(struct slab_list *slabs) { return &slabs->spans[SLABS_ITERATED]; }
static struct span *first_span(struct slab_list *slabs) {
    return slab_list_first(slabs, SLABS_ITERATED);
}

/* With the local caches drained, the bitmaps tell the whole truth. The local caches stay closed to
 * the end. */
static void begin_iteration(struct pool_core *core) {
    core_lock_all(core);
    core_drain(core);
    slab_list_begin_iteration(core->slabs);
    core_unlock(core);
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
    struct pool_core *core = &pool_of(handle)->core;
    struct visitor visitor = {visit, context};
    if (core->watch) return watch_each(core->watch, visit_watched, &visitor);

    begin_iteration(core);
    int result = 0;
    /* Spans that the visitor adds come after this one, and would let it go on for ever. */
    struct span *last = (struct span *)iterated(core->slabs)->last;
    for (struct span *span = first_span(core->slabs); span && !result;
         span = span == last ? NULL : span_after(span))
        result = visit_span(span, visitor);
    core_lock(core);
    slab_list_end_iteration(core->slabs);
    core_unlock(core);
    return result;
}

static int finalize_one(void *object, void *context) {
    struct pool *pool = context;
    pool->finalize(object, pool->context);
    return 0;
}

void pool_finalize_all(struct pool *pool) {
    if (pool->core.slabs->iterations || pool->finalizing)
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
    for (;; *to = (struct finger){span_after(to->span), 0}) {
        to->index = span_find(to->span, to->index, true);
        if (to->span == from.span) return to->index < from.index;
        if (to->index < to->span->capacity) return true;
    }
}

static void gather(struct pool_core *core, bool (*move)(void *, void *, void *), void *context) {
    struct slab_list *slabs = core->slabs;
    struct span *last = (struct span *)iterated(slabs)->last;
    struct finger to = {first_span(slabs), 0}, from = {last, last->capacity};
    while (find_object(&from, to.span) && find_room(&to, from)) {
        void *source = span_block(from.span, from.index);
        void *target = slab_list_take_at(slabs, to.span, to.index);
        if (!target) { /* a limit refuses its page, so the object tries the next */
            to.index++;
            from.index++;
            continue;
        }
        core_unlock(core);
        bool moved = move(source, target, context);
        if (moved) sampled_move(core->sampled, source, target);
        core_lock(core);
        slab_list_put(slabs, moved ? &source : &target, 1);
    }
}

size_t tarn_pool_compact(tarn_pool *handle, bool (*move)(void *from, void *to, void *context),
                         void *context) {
    struct pool_core *core = &pool_of(handle)->core;
    struct slab_list *slabs = core->slabs;
    if (slabs->iterations) message_stop("a pool was compacted from inside one of its callbacks");
    begin_iteration(core);
    core_lock(core);
    sort_by_fullness(iterated(slabs));
    if (first_span(slabs)) gather(core, move, context);
    slab_list_end_iteration(slabs);
    size_t bytes = core_unlock_and_count(core);
    return bytes + core_trim(core);
}
