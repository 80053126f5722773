#include "heap/mixed.h"

#include "page/page.h"

#include <string.h>

static size_t granule_of(const struct span *span, const void *address) {
    return (size_t)((const char *)address - span->run.start) / BLOCK_ALIGNMENT;
}

static uint64_t os_page_bit(const struct span *span, size_t granule) {
    unsigned shift = highest_bit(os_page_size);
    return (uint64_t)1 << (((uintptr_t)span_block(span, granule) >> shift) -
                           ((uintptr_t)span->run.start >> shift));
}

static bool is_purged(struct span *span, size_t granule) {
    uint64_t pages = mixed_state(span)->purged_pages;
    return pages && pages & os_page_bit(span, granule);
}

static bool is_empty(const struct span *span) {
    return span->free_count + span_purged_bytes(span) / BLOCK_ALIGNMENT == span->capacity;
}

static struct list *list_of(struct tarn_heap *heap, struct span *span) {
    return &heap->mixed.by_longest_hole[mixed_list_for((size_t)mixed_state(span)->longest)];
}

static void set_longest(struct tarn_heap *heap, struct span *span, size_t longest) {
    struct list *before = list_of(heap, span);
    mixed_state(span)->longest = longest;
    if (list_of(heap, span) == before) return;
    list_remove(before, &span->run.link);
    list_push_front(list_of(heap, span), &span->run.link);
}

/* Ranges of granules */

static void take_range(struct tarn_heap *heap, struct span *span, size_t first, size_t end) {
    set_bit(mixed_starts(span), first, true);
    span->free_count = (uint16_t)(span->free_count - (end - first));
    heap->mixed.free_granules -= end - first;
    for (size_t length; first < end; first += length) {
        length = min_size(end - first, 64 - first % 64);
        span->free_bits[first / 64] &= ~bit_range(first % 64, length);
    }
}

static size_t start_of_hole(const struct span *span, size_t inside) {
    for (; inside; inside = align_down(inside - 1, 64)) {
        size_t word = (inside - 1) / 64;
        uint64_t taken = ~span->free_bits[word] & bit_range(0, inside - word * 64);
        if (taken) return word * 64 + 64 - (size_t)__builtin_clzll(taken);
    }
    return 0;
}

static void put_range(struct tarn_heap *heap, struct span *span, size_t first, size_t end) {
    set_bit(mixed_starts(span), first, false);
    span_put_range(span, first, end - first);
    heap->mixed.free_granules += end - first;
    size_t hole = span_find(span, end, false) - start_of_hole(span, first);
    if (hole > mixed_state(span)->longest) set_longest(heap, span, hole);
}

static size_t end_of_block(const struct span *span, size_t first) {
    const uint64_t *starts = mixed_starts(span);
    for (size_t end = first + 1; end < span->capacity; end = align_down(end, 64) + 64) {
        uint64_t stops = (starts[end / 64] | span->free_bits[end / 64]) >> end % 64;
        if (stops) return end + lowest_bit(stops);
    }
    return span->capacity;
}

/* Holes */

static void close_hole(struct tarn_heap *heap) {
    struct mixed_spans *mixed = &heap->mixed;
    if (mixed->next < mixed->end) put_range(heap, mixed->current, mixed->next, mixed->end);
    mixed->current = NULL;
    mixed->next = mixed->end = 0;
}

static void open_hole(struct tarn_heap *heap, struct span *span, size_t first, size_t end) {
    take_range(heap, span, first, end);
    heap->mixed.current = span;
    heap->mixed.next = first;
    heap->mixed.end = end;
}

/* The first hole with room for so many granules from a multiple of `alignment` on, which is an
 * address in granules. If there is none, it returns false and has noted the longest. */
static bool find_hole(struct tarn_heap *heap, struct span *span, size_t granules, size_t alignment,
                      size_t *first, size_t *end) {
    size_t longest = 0, base = (uintptr_t)span->run.start / BLOCK_ALIGNMENT;
    for (*end = 0; (*first = span_find(span, *end, true)) < span->capacity;) {
        *end = span_find(span, *first, false);
        longest = max_size(longest, *end - *first);
        *first = align_up(base + *first, alignment) - base;
        if (*first + granules <= *end) return true;
    }
    set_longest(heap, span, longest);
    return false;
}

/* The spans with the shortest holes come first, which spares the long ones. */
void *mixed_take(struct tarn_heap *heap, size_t size, size_t alignment, bool thorough) {
    enum { MOST_PASSED_OVER = 4 };
    size_t granules = size / BLOCK_ALIGNMENT, step = max_size(alignment / BLOCK_ALIGNMENT, 1);
    close_hole(heap);
    if (heap->mixed.free_granules < granules) return NULL;
    for (size_t list = mixed_list_for(granules); list < MIXED_LISTS; list++) {
        struct link *link = heap->mixed.by_longest_hole[list].first;
        for (size_t passed = 0; link && (thorough || passed < MOST_PASSED_OVER); passed++) {
            struct span *span = (struct span *)link;
            size_t first, end;
            link = link->next;
            if (mixed_state(span)->longest < granules ||
                !find_hole(heap, span, granules, step, &first, &end))
                continue;
            open_hole(heap, span, first, end);
            return mixed_take_next(heap, size);
        }
    }
    return NULL;
}

/* Spans */

static void enlist(struct tarn_heap *heap, struct span *span, size_t longest) {
    *mixed_state(span) = (struct mixed_state){.longest = longest};
    list_push_front(list_of(heap, span), &span->run.link);
    heap->mixed.pages += span->run.pages;
    heap->mixed.free_granules += span->free_count;
    run_mark(&span->run, private_tag(MIXED_CLASS));
}

/* All of it is the open hole, which counts as taken, so only its first granule needs formatting. */
void mixed_add(struct tarn_heap *heap, struct run *run, size_t bytes, uint64_t *bitmaps) {
    close_hole(heap);
    struct span *span = span_format_part(run, BLOCK_ALIGNMENT, 1, bitmaps, heap);
    span->capacity = (uint16_t)(bytes / BLOCK_ALIGNMENT);
    enlist(heap, span, 0);
    open_hole(heap, span, 0, 1);
    heap->mixed.end = span->capacity;
}

/* Threads that are freeing read the owner and the run without the lock, so those are left alone. */
void mixed_adopt(struct tarn_heap *heap, struct span *span, uint64_t *bitmaps) {
    struct span old = {.capacity = span->capacity, .free_bits = old.inline_bits};
    memcpy(old.inline_bits, span->inline_bits, sizeof old.inline_bits);
    size_t granules = span->block_size / BLOCK_ALIGNMENT;
    span->free_bits = bitmaps;
    span->block_size = BLOCK_ALIGNMENT;
    span->reciprocal = reciprocal_of(BLOCK_ALIGNMENT);
    span->capacity = (uint16_t)(run_bytes(&span->run) / BLOCK_ALIGNMENT);
    span_free_all(span);
    enlist(heap, span, span->capacity);
    for (size_t index = 0; (index = span_find(&old, index, false)) < old.capacity; index++)
        take_range(heap, span, index * granules, (index + 1) * granules);
}

static void retire(struct tarn_heap *heap, struct span *span, struct list *retired) {
    list_remove(list_of(heap, span), &span->run.link);
    heap->mixed.pages -= span->run.pages;
    heap->mixed.free_granules -= span->free_count;
    private_retire(heap, span, retired);
}

static void retire_if_empty(struct tarn_heap *heap, struct span *span, struct list *retired) {
    if (is_empty(span) && span != heap->purging) retire(heap, span, retired);
}

void mixed_collect(struct tarn_heap *heap, struct list *retired) {
    close_hole(heap);
    for (size_t list = 1; heap->mixed.free_granules && list < MIXED_LISTS; list++)
        for (struct link *link = heap->mixed.by_longest_hole[list].first, *next; link;
             link = next) {
            next = link->next;
            retire_if_empty(heap, (struct span *)link, retired);
        }
}

void mixed_retire_all(struct tarn_heap *heap, struct list *retired) {
    for (size_t list = 0; list < MIXED_LISTS; list++)
        for (struct span *span; (span = list_pop(&heap->mixed.by_longest_hole[list]));)
            private_retire(heap, span, retired);
    heap->mixed = (struct mixed_spans){0};
}

/* Blocks */

size_t mixed_size_of(struct tarn_heap *heap, struct span *span, const void *block) {
    const struct mixed_spans *mixed = &heap->mixed;
    size_t first = granule_of(span, block);
    if ((uintptr_t)block % BLOCK_ALIGNMENT || first >= span->capacity)
        misuse_interior_pointer(block);
    bool unused = span == mixed->current && first >= mixed->next && first < mixed->end;
    if (unused || span_is_free(span, first) || is_purged(span, first)) misuse_double_free(block);
    if (!(mixed_starts(span)[first / 64] >> first % 64 & 1)) misuse_interior_pointer(block);
    return (end_of_block(span, first) - first) * BLOCK_ALIGNMENT;
}

/* Closing the hole makes the next request look for one that fits better. A heap's only mixed span
 * stays when it is empty, or one block could take and release it again and again. */
void mixed_put(struct tarn_heap *heap, struct span *span, void *block, struct list *retired) {
    size_t size = mixed_size_of(heap, span, block), first = granule_of(span, block);
    heap->blocks--;
    heap->bytes -= size;
    close_hole(heap);
    put_range(heap, span, first, first + size / BLOCK_ALIGNMENT);
    if (heap->released || span->purged || heap->mixed.pages > span->run.pages)
        retire_if_empty(heap, span, retired);
}

void *mixed_next_block(struct span *span, size_t *index, size_t *size) {
    for (size_t first; (first = span_find(span, *index, false)) < span->capacity;) {
        *index = end_of_block(span, first);
        *size = (*index - first) * BLOCK_ALIGNMENT;
        if (!is_purged(span, first)) return span_block(span, first);
    }
    return NULL;
}

/* Purging */

/* Meanwhile the granules count as taken. Returns false if the system refuses. */
static bool purge_range(struct tarn_heap *heap, struct span *span, size_t first, size_t end) {
    size_t bytes = (end - first) * BLOCK_ALIGNMENT;
    uint64_t pages = 2 * os_page_bit(span, end - 1) - os_page_bit(span, first);
    take_range(heap, span, first, end);
    mixed_state(span)->purged_pages |= pages;
    heap->purging = span;
    lock_release(&heap->lock);
    bool purged = page_purge_inside(span_block(span, first), bytes);
    lock_acquire(&heap->lock);
    heap->purging = NULL;
    if (purged) {
        budget_refund(&heap->budget, span_note_purged(span, span_purged_bytes(span) + bytes));
    } else {
        mixed_state(span)->purged_pages &= ~pages;
        put_range(heap, span, first, end);
    }
    return purged;
}

/* A span that has been dealt with goes to the back of its list, if it stays on it. The count bounds
 * the work while other threads change the lists. */
size_t mixed_purge(struct tarn_heap *heap, struct list *retired) {
    size_t page = os_page_size / BLOCK_ALIGNMENT, total = 0;
    for (size_t list = MIXED_LISTS; list-- > mixed_list_for(page);) {
        struct list *spans = &heap->mixed.by_longest_hole[list];
        size_t count = 0;
        for (struct link *link = spans->first; link; link = link->next) count++;
        for (struct span *span; count-- && (span = (struct span *)spans->first);) {
            list_push_back(spans, list_pop(spans));
            bool refused = false;
            for (size_t first, end; !refused && find_hole(heap, span, page, page, &first, &end);) {
                end = first + align_down(end - first, page);
                refused = !purge_range(heap, span, first, end);
                if (!refused) total += (end - first) * BLOCK_ALIGNMENT;
            }
            retire_if_empty(heap, span, retired);
            if (refused) return total;
        }
    }
    return total;
}
