/* The blocks of private heaps. Runs are taken with the lock let go, since that may call the
 * program's limit callback. */
#include "heap/private.h"

#include "central/central.h"
#include "heap/private_front.h"
#include "heap/private_large.h"
#include "malloc/thread.h"
#include "meta/metadata.h"

#include <string.h>

/* Spans. A bin does not list its full ones, so the heap does. */

static size_t take_blocks(struct tarn_heap *heap, size_t size_class, void **blocks, size_t count) {
    struct bin *bin = &heap->bins[size_class];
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

static void retire(struct tarn_heap *heap, size_t size_class, struct span *span,
                   struct list *empty) {
    if (heap->idle[size_class] == span) heap->idle[size_class] = NULL;
    bin_remove(&heap->bins[size_class], span);
    run_mark(&span->run, TAG_NONE);
    list_push_back(empty, &span->run.link);
}

static void note_empty(struct tarn_heap *heap, size_t size_class, struct span *span,
                       struct list *empty) {
    struct span **idle = &heap->idle[size_class];
    if (heap->released || (*idle != span && is_empty(*idle)))
        retire(heap, size_class, span, empty);
    else
        *idle = span;
}

/* Blocks that were freed in order go back a range at a time. */
static void put_blocks(struct tarn_heap *heap, size_t size_class, void *const *blocks, size_t count,
                       struct list *empty) {
    size_t size = classes.size[size_class];
    heap->blocks -= count;
    heap->bytes -= count * size;
    for (size_t length; count; blocks += length, count -= length) {
        struct span *span =
            (struct span *)page_run_if_tagged(page_of(*blocks), private_tag(size_class));
        if (unlikely(!span || span->owner != heap)) misuse_double_free(*blocks);
        if (!span->free_count) list_remove(&heap->full_spans, &span->run.link);
        uintptr_t step = count > 1 ? (uintptr_t)blocks[1] - (uintptr_t)blocks[0] : 0;
        if (step == size || -step == size) {
            length = span_put_streak(span, blocks, count);
        } else {
            length = 1;
            span_put(span, *blocks);
        }
        if (bin_note_put(&heap->bins[size_class], span, length))
            note_empty(heap, size_class, span, empty);
    }
}

/* Returns the oldest blocks of a stack, so that at most `kept` are left. */
static void spill(struct tarn_heap *heap, struct front *front, size_t size_class, size_t kept,
                  struct list *empty) {
    size_t count = excess_over(front_depth(front, size_class), kept);
    if (!count) return;
    void **top = load_relaxed(&front->top[size_class]);
    put_blocks(heap, size_class, top + kept, count, empty);
    memmove((void *)(top + count), (void *)top, kept * sizeof *top);
    store_relaxed(&front->top[size_class], top + count);
}

void private_collect(struct tarn_heap *heap, struct list *empty) {
    fronts_close(heap);
    for (struct front *front = heap->all_fronts; front; front = front_after(front))
        for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++)
            spill(heap, front, size_class, 0, empty);
    private_replace_idle_large(heap, NULL, empty);
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++)
        if (is_empty(heap->idle[size_class]))
            retire(heap, size_class, heap->idle[size_class], empty);
}

void private_release_runs(struct tarn_heap *heap, struct list *runs) {
    size_t hollow_bytes = spans_release_purged(runs);
    if (hollow_bytes) budget_refund(&heap->budget, hollow_bytes);
    budget_release_all(&heap->budget, runs);
}

/* The runs go first: once the lock is released, another thread may delete the heap. */
void private_unlock(struct tarn_heap *heap, struct list *empty) {
    if (unlikely(empty->first)) private_release_runs(heap, empty);
    bool ended = heap->released && !heap->blocks;
    lock_release_and_leave(&heap->lock);
    if (unlikely(ended)) private_delete(heap);
}

void private_reclaim(struct tarn_heap *heap) {
    struct list empty = {0};
    lock_acquire(&heap->lock);
    private_collect(heap, &empty);
    private_unlock(heap, &empty);
}

/* Small blocks */

/* The caller holds the lock. */
static void *take_small(struct tarn_heap *heap, size_t size_class) {
    struct front *front = front_for(heap);
    void *block = NULL;
    if (!front) {
        take_blocks(heap, size_class, &block, 1);
        return block;
    }
    if (!front_depth(front, size_class)) {
        size_t count = min_size((front_room(front, size_class) + 1) / 2,
                                load_relaxed(&heap->bins[size_class].free_blocks));
        void **top = front_bottom(front, size_class) - count;
        take_blocks(heap, size_class, top, count);
        store_relaxed(&front->top[size_class], top);
    }
    return front_pop(front, size_class);
}

/* A class gets a span when its requests have added up to half a page. Until then the next power of
 * two serves them, so that a small heap has a few spans and not dozens. The caller holds the lock.
 */
static size_t serving_class(struct tarn_heap *heap, size_t size_class) {
    size_t size = classes.size[size_class];
    if (likely(load_relaxed(&heap->bins[size_class].blocks)) || is_power_of_two(size) ||
        (heap->borrowed[size_class] + (size_t)1) * size > PAGE_BYTES / 2)
        return size_class;
    heap->borrowed[size_class]++;
    return class_of_aligned((size_t)2 << highest_bit(size), (size_t)2 << highest_bit(size));
}

/* The first span of a class is as short as can be, so that a small heap can hold many sizes. Under
 * a tight limit the others are short too, or their unused ends would add up to half of it. */
static size_t next_span_pages(struct tarn_heap *heap, size_t size_class) {
    enum { FEWEST_BLOCKS = 4, SPANS_IN_LIMIT = 128 };
    size_t size = classes.size[size_class];
    if (!load_relaxed(&heap->bins[size_class].blocks)) return pages_for(size);
    size_t share = budget_tightest(&heap->budget) / SPANS_IN_LIMIT / PAGE_BYTES;
    return min_size(classes.pages[size_class], max_size(share, pages_for(FEWEST_BLOCKS * size)));
}

static void *take_from_new_span(struct tarn_heap *heap, size_t size_class) {
    size_t size = classes.size[size_class];
    struct run *run = budget_take(&heap->budget, size, next_span_pages(heap, size_class));
    if (!run) return NULL;
    size_t capacity = min_size(run_bytes(run), budget_tightest(&heap->budget)) / size;
    struct span *span = span_format_part(run, size, capacity, NULL, heap);

    void *block = NULL;
    lock_acquire(&heap->lock);
    run_mark(run, private_tag(size_class));
    bin_add(&heap->bins[size_class], span);
    take_blocks(heap, size_class, &block, 1);
    lock_release_and_leave(&heap->lock);
    return block;
}

/* The last resort: a free block of this class or any larger one. */
static void *take_any(struct tarn_heap *heap, size_t size_class, size_t alignment) {
    void *block = NULL;
    size_t least = classes.size[size_class];
    lock_acquire(&heap->lock);
    for (; !block && size_class < CLASS_COUNT; size_class++)
        if (classes.size[size_class] >= least && classes.size[size_class] % alignment == 0)
            take_blocks(heap, size_class, &block, 1);
    lock_release_and_leave(&heap->lock);
    return block;
}

static void *allocate_small(struct tarn_heap *heap, size_t size_class, size_t alignment) {
    lock_acquire(&heap->lock);
    size_t serving = serving_class(heap, size_class);
    void *block = take_small(heap, serving);
    lock_release_and_leave(&heap->lock);
    if (likely(block)) return block;
    block = take_from_new_span(heap, serving);
    return block ? block : take_any(heap, size_class, alignment);
}

static void free_small(struct tarn_heap *heap, struct span *span, void *block) {
    size_t size_class = private_class_of_tag(page_tag(page_of(block)));
    struct list empty = {0};
    lock_acquire(&heap->lock);
    struct front *front = front_for(heap);
    if (front) {
        if (span_is_free(span, span_index(span, block))) misuse_double_free(block);
        size_t room = front_room(front, size_class);
        if (front_depth(front, size_class) == room)
            spill(heap, front, size_class, room / 2, &empty);
        if (!front_push(front, size_class, block)) misuse_double_free(block);
    } else {
        put_blocks(heap, size_class, &block, 1, &empty);
    }
    private_unlock(heap, &empty);
}

/* Small or large */

static void *allocate(struct tarn_heap *heap, size_t size, size_t alignment, bool zeroed) {
    size_t size_class = size <= SMALL_MOST ? class_of_aligned(size, alignment) : 0;
    if (!size_class) return private_allocate_large(heap, size, alignment, zeroed);
    void *block =
        size_class < LONE_CLASS ? private_try_allocate(heap, classes.size[size_class]) : NULL;
    if (!block) block = allocate_small(heap, size_class, alignment);
    return block && zeroed ? memset(block, 0, size) : block;
}

static NOINLINE void *allocate_slow(struct tarn_heap *heap, size_t size, size_t alignment,
                                    bool zeroed) {
    thread_shard();
    void *block = allocate(heap, size, alignment, zeroed);
    return block ? block : private_refuse(heap);
}

void *private_allocate(struct tarn_heap *heap, size_t size, size_t alignment, bool zeroed) {
    void *block = alignment <= BLOCK_ALIGNMENT && !zeroed ? private_try_allocate(heap, size) : NULL;
    return likely(block) ? block : allocate_slow(heap, size, alignment, zeroed);
}

static struct span *record_of(const void *block) {
    struct span *span = span_of(block);
    if (!span->capacity && block != span->run.start) misuse_interior_pointer(block);
    return span;
}

static NOINLINE void free_slow(void *block) {
    thread_shard();
    struct span *span = record_of(block);
    if (span->capacity)
        free_small(span->owner, span, block);
    else
        private_free_large(span->owner, &span->run);
}

void private_free(void *block, unsigned tag) {
    if (unlikely(!private_try_free(block, tag))) free_slow(block);
}

size_t private_usable_size(const void *block) {
    struct span *span = record_of(block);
    return span->capacity ? span->block_size : run_bytes(&span->run);
}

static void *move(struct tarn_heap *heap, void *block, size_t kept, size_t size) {
    void *moved = allocate(heap, size, 1, false);
    if (!moved) return NULL;
    memcpy(moved, block, kept);
    private_free(block, page_tag(page_of(block)));
    return moved;
}

/* As general_resize, except that the limit may leave no room to grow into. */
void *private_resize(void *block, size_t size) {
    struct span *span = record_of(block);
    struct tarn_heap *heap = span->owner;
    size_t room = private_usable_size(block), roomy = room + room / 4;
    void *moved = NULL;
    if (size <= SMALL_MOST && size + BLOCK_ALIGNMENT <= room / 2)
        moved = move(heap, block, size, size);
    if (moved) return moved;
    if (!span->capacity) return private_resize_large(heap, &span->run, size);
    if (size <= room) return block;
    if (size < roomy) moved = move(heap, block, room, roomy);
    if (!moved) moved = move(heap, block, room, size);
    return moved ? moved : private_refuse(heap);
}

/* All at once */

static void untag_all(struct list *spans, struct list *runs) {
    for (struct run *run; (run = list_pop(spans));) {
        run_mark(run, TAG_NONE);
        list_push_back(runs, &run->link);
    }
}

/* The lock is against trims and statistics. */
void private_clear(struct tarn_heap *heap) {
    struct list runs = {0};
    lock_acquire(&heap->lock);
    fronts_delete(heap);
    private_replace_idle_large(heap, NULL, &runs);
    untag_all(&heap->full_spans, &runs);
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++) {
        struct bin *bin = &heap->bins[size_class];
        if (!load_relaxed(&bin->blocks)) continue;
        untag_all(&bin->spans[SPANS_OPEN], &runs);
        untag_all(&bin->spans[SPANS_PURGED], &runs);
        *bin = (struct bin){0};
        heap->idle[size_class] = NULL;
    }
    struct list large = heap->large_blocks;
    for (struct link *link = large.first; link; link = link->next)
        page_mark(run_first((struct run *)link), (struct run *)link, TAG_NONE);
    heap->large_blocks = (struct list){0};
    heap->blocks = heap->bytes = 0;
    lock_release_and_leave(&heap->lock);

    private_release_runs(heap, &runs);
    for (struct run *run; (run = list_pop(&large));) budget_release_large(&heap->budget, run);
}

void private_delete(struct tarn_heap *heap) {
    owner_unregister(&heap->owner);
    budget_drop(&heap->budget);
}
