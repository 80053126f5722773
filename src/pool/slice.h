/* A multipool's classes start with slices, which are spans of an eighth of a page, so that a class
 * with few blocks costs little. Slices are the blocks of one more slab list, whose spans are single
 * pages. The page map leads to the page's span, and that to the records of its slices.
 *
 *     a page:    | 24 24 24 ... | 96 96 ... |   free   | 24 24 24 ... | ...
 *
 * A slice is charged as part of its page, is never purged, and goes back as soon as it is empty.
 * The caller serialises these calls with those on the slab lists. */
#ifndef TARN_POOL_SLICE_H
#define TARN_POOL_SLICE_H

#include "pool/slab_list.h"

#define SLICE_BYTES KIB
#define SLICE_MOST_STRIDE (SLICE_BYTES / 4)
enum { PAGE_SLICES = PAGE_BYTES / SLICE_BYTES };
#define SLICE_RECORDS_BYTES (PAGE_SLICES * sizeof(struct span))

static inline bool span_is_slice(const struct span *span) { return !span->run.pages; }

static inline bool slab_list_has_slices(const struct slab_list *slabs) {
    return slabs == slabs->account->slices;
}

/* Whether a class should grow by a slice. It does until it has about a page of them. */
static inline bool slices_suit(const struct slab_list *slabs) {
    return slabs->account->slices && slabs->stride <= SLICE_MOST_STRIDE &&
           load_relaxed(&slabs->capacity) * slabs->stride < PAGE_BYTES - SLICE_BYTES &&
           budget_tightest(&slabs->account->budget) >= PAGE_BYTES;
}

/* A page of slices needs one word of its bitmap, and keeps their records' address in the next. */
static inline struct span *slice_records(const struct span *page) {
    return (struct span *)(uintptr_t)page->inline_bits[1];
}

static inline void slice_set_records(struct span *page, struct span *records) {
    page->inline_bits[1] = (uintptr_t)records;
}

/* The record of a free slice has no owner. */
static inline struct span *slice_at(const struct span *page, const void *address) {
    return &slice_records(page)[(uintptr_t)address % PAGE_BYTES / SLICE_BYTES];
}

/* An empty span for a class, or NULL if the slab list of slices has to grow. */
static inline struct span *slice_take(struct slab_list *slabs) {
    char *start;
    if (!slab_list_take_adjacent(slabs->account->slices, 1, 1, &start)) return NULL;
    struct span *slice = slice_at(span_of(start), start);
    slice->run.start = start;
    return span_format_part(&slice->run, slabs->stride, (SLICE_BYTES - 1) / slabs->stride, NULL,
                            slabs);
}

static inline void slice_release(struct slab_list *slices, struct span *slice) {
    slice->owner = NULL;
    slab_list_put_adjacent(slices, slice->run.start, 1);
}

#endif
