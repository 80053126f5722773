#include "heap/cache.h"
#include "heap/mixed.h"

struct totals {
    size_t blocks, bytes, backing;
};

static void check_span(struct tarn_heap *heap, struct span *span, size_t size_class,
                       struct totals *totals) {
    size_t free_bits = 0;
    ASSERT(span->owner == heap);
    ASSERT(page_run_if_tagged(run_first(&span->run), private_tag(size_class)) == &span->run);
    for (size_t i = 0; i < span->capacity; i++) free_bits += span_is_free(span, i);
    ASSERT(free_bits == span->free_count);
    totals->backing += run_bytes(&span->run) - span_purged_bytes(span);
}

/* Returns the free blocks. */
static size_t check_class_spans(struct tarn_heap *heap, const struct list *list, bool full,
                                struct totals *totals) {
    size_t free_blocks = 0;
    for (struct link *link = list->first; link; link = link->next) {
        struct span *span = (struct span *)link;
        size_t size_class = private_class_of_tag(page_tag(run_first(&span->run)));
        size_t taken = (size_t)span->capacity - span->free_count;
        check_span(heap, span, size_class, totals);
        ASSERT(span->block_size == classes.size[size_class] && !span_is_mixed(span));
        ASSERT(!span->purged && (span->free_count == 0) == full);
        ASSERT(taken || heap->bins[size_class]->idle == span);
        totals->blocks += taken;
        totals->bytes += taken * span->block_size;
        free_blocks += span->free_count;
    }
    return free_blocks;
}

static void check_mixed_span(struct tarn_heap *heap, struct span *span, struct totals *totals) {
    const struct mixed_spans *mixed = &heap->mixed;
    check_span(heap, span, MIXED_CLASS, totals);
    ASSERT(span_is_mixed(span));
    ASSERT(count_bits(mixed_state(span)->purged_pages) == span->purged);
    for (size_t word = 0; word * 64 < span->capacity; word++)
        ASSERT(!(mixed_starts(span)[word] & span->free_bits[word]));
    for (size_t first, end = 0; (first = span_find(span, end, true)) < span->capacity;) {
        end = span_find(span, first, false);
        ASSERT(end - first <= mixed_state(span)->longest);
    }
    size_t index = 0, size;
    for (void *block; (block = mixed_next_block(span, &index, &size));) {
        if (span == mixed->current && mixed->next < mixed->end && index == mixed->end) continue;
        ASSERT(mixed_size_of(heap, span, block) == size);
        totals->blocks++;
        totals->bytes += size;
    }
}

static void check_mixed(struct tarn_heap *heap, struct totals *totals) {
    size_t pages = 0, free_granules = 0;
    for (size_t list = 0; list < MIXED_LISTS; list++)
        for (struct link *link = heap->mixed.by_longest_hole[list].first; link; link = link->next) {
            struct span *span = (struct span *)link;
            ASSERT(mixed_list_for((size_t)mixed_state(span)->longest) == list);
            check_mixed_span(heap, span, totals);
            pages += span->run.pages;
            free_granules += span->free_count;
        }
    ASSERT(pages == heap->mixed.pages && free_granules == heap->mixed.free_granules);
}

static void check_cache(struct tarn_heap *heap, struct heap_cache *cache) {
    ASSERT(!load_relaxed(&cache->lock.busy));
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++) {
        struct stack *stack = &cache->stacks[size_class];
        ASSERT((size_t)(stack->top - stack->full) <= stack->capacity);
        ASSERT(stack->newest == *stack->top && !stack->top[stack_depth(stack)]);
        for (size_t i = 0; i < stack_depth(stack); i++) {
            struct span *span = span_of(stack->top[i]);
            ASSERT(span->owner == heap && !span_is_free(span, span_index(span, stack->top[i])));
            ASSERT(private_usable_size(stack->top[i]) == classes.size[size_class]);
        }
    }
}

void private_validate(struct tarn_heap *heap) {
    struct totals found = {.backing = heap->idle_large ? run_bytes(heap->idle_large) : 0};
    check_class_spans(heap, &heap->full_spans, true, &found);
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++) {
        if (!heap->bins[size_class]) continue;
        struct bin *bin = &heap->bins[size_class]->bin;
        size_t free_blocks = check_class_spans(heap, &bin->spans[SPANS_OPEN], false, &found) +
                             check_class_spans(heap, &bin->spans[SPANS_PURGED], false, &found);
        ASSERT(free_blocks == load_relaxed(&bin->free_blocks));
    }
    check_mixed(heap, &found);
    for (struct link *link = heap->large_blocks.first; link; link = link->next) {
        check_span(heap, (struct span *)link, 0, &found);
        found.blocks++;
        found.bytes += run_bytes((struct run *)link);
    }
    ASSERT(found.blocks == heap->blocks && found.bytes == heap->bytes);
    bool shared = load_relaxed(&heap->budget.holders) > 1;
    ASSERT(shared ? found.backing <= budget_charged(&heap->budget)
                  : found.backing == budget_charged(&heap->budget));
    for (struct heap_cache *cache = heap->all_caches; cache; cache = heap_cache_after(cache))
        check_cache(heap, cache);
}
