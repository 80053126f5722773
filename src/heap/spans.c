#include "heap/spans.h"

#include "heap/cache.h"
#include "heap/mixed.h"

/* A bin does not list its full spans, so the heap does. */
size_t heap_spans_take(struct tarn_heap *heap, size_t size_class, void **blocks, size_t count) {
    struct bin *bin = &heap->bins[size_class]->bin;
    size_t total = 0;
    for (struct span *span; total < count && (span = bin_next(bin));) {
        size_t taken = span_take(span, blocks + total, count - total);
        bin_note_taken(bin, span, taken);
        if (!span->free_count) list_push_back(&heap->full_spans, &span->run.link);
        total += taken;
    }
    heap->blocks += total;
    heap->bytes += total * classes.size[size_class];
    return total;
}

static bool is_empty(const struct span *span) { return span && span->free_count == span->capacity; }

static void retire(struct tarn_heap *heap, struct heap_bin *bin, struct span *span,
                   struct list *retired) {
    if (bin->idle == span) bin->idle = NULL;
    bin_remove(&bin->bin, span);
    private_retire(heap, span, retired);
}

static void note_empty(struct tarn_heap *heap, struct heap_bin *bin, struct span *span,
                       struct list *retired) {
    if (heap->released || (bin->idle != span && is_empty(bin->idle)))
        retire(heap, bin, span, retired);
    else
        bin->idle = span;
}

static COLD void put_in_mixed(struct tarn_heap *heap, void *block, struct list *retired) {
    struct span *span = (struct span *)page_run_if_tagged(page_of(block), private_tag(MIXED_CLASS));
    if (!span || span->owner != heap) misuse_double_free(block);
    mixed_put(heap, span, block, retired);
}

/* Blocks that were freed in order go back a range at a time. */
void heap_spans_put(struct tarn_heap *heap, size_t size_class, void *const *blocks, size_t count,
                    struct list *retired) {
    struct heap_bin *bin = heap->bins[size_class];
    size_t size = classes.size[size_class], total = count;
    for (size_t length; count; blocks += length, count -= length) {
        struct span *span =
            (struct span *)page_run_if_tagged(page_of(*blocks), private_tag(size_class));
        length = 1;
        if (unlikely(!span || span->owner != heap)) {
            put_in_mixed(heap, *blocks, retired);
            total--;
            continue;
        }
        if (!span->free_count) list_remove(&heap->full_spans, &span->run.link);
        uintptr_t step = count > 1 ? (uintptr_t)blocks[1] - (uintptr_t)blocks[0] : 0;
        if (step == size || -step == size)
            length = span_put_streak(span, blocks, count);
        else
            span_put(span, *blocks);
        if (bin_note_put(&bin->bin, span, length)) note_empty(heap, bin, span, retired);
    }
    heap->blocks -= total;
    heap->bytes -= total * size;
}

void heap_spans_spill(struct tarn_heap *heap, size_t size_class, struct stack *stack, size_t kept,
                      struct list *retired) {
    size_t count = excess_over(stack_depth(stack), kept);
    if (!count) return;
    heap_spans_put(heap, size_class, stack->top + kept, count, retired);
    stack_drop(stack, kept, count);
}

void heap_spans_retire_idle(struct tarn_heap *heap, struct list *retired) {
    for (struct heap_bin *bin = heap->all_bins; bin; bin = bin->older)
        if (is_empty(bin->idle)) retire(heap, bin, bin->idle, retired);
}

static void retire_list(struct tarn_heap *heap, struct list *spans, struct list *retired) {
    for (struct span *span; (span = list_pop(spans));) private_retire(heap, span, retired);
}

void heap_spans_retire_all(struct tarn_heap *heap, struct list *retired) {
    retire_list(heap, &heap->full_spans, retired);
    for (struct heap_bin *bin = heap->all_bins; bin; bin = bin->older) {
        retire_list(heap, &bin->bin.spans[SPANS_OPEN], retired);
        retire_list(heap, &bin->bin.spans[SPANS_PURGED], retired);
        *bin = (struct heap_bin){.older = bin->older};
    }
}
