/* A bin holds spans of one block size. A full span is on no list.
 *
 * The others are open, in the order in which they stopped being full, which lets each gather free
 * blocks before its turn; or settled, which means that all that could be purged in them has been.
 * Open spans are used first, since their free blocks are resident.
 *
 * The caller serialises these calls. Counts may be read at any time, as hints. */
#ifndef TARN_CENTRAL_BIN_H
#define TARN_CENTRAL_BIN_H

#include "central/span.h"

/* All zeroes is an empty bin. */
struct bin {
    struct list open, settled;
    _Atomic size_t free_blocks; /* in both lists */
    _Atomic size_t settled_blocks;
    _Atomic size_t blocks; /* free or not */
};

/* Adds a span that has free blocks, or removes one. */
void bin_add(struct bin *bin, struct span *span);
void bin_remove(struct bin *bin, struct span *span);

/* The span to take blocks from next, or NULL. After taking, call bin_note_taken. */
struct span *bin_next(struct bin *bin);
void bin_note_taken(struct bin *bin, struct span *span, size_t count);

/* Takes up to `count` blocks, in address order within each span. Returns how many. */
size_t bin_take(struct bin *bin, void **blocks, size_t count);

void bin_reopen(struct bin *bin, struct span *span, size_t free_before);

/* Call this after putting `count` blocks into a span of the bin. It returns true if all the span's
 * blocks are now free. */
ALWAYS_INLINE bool bin_note_put(struct bin *bin, struct span *span, size_t count) {
    add_relaxed(&bin->free_blocks, count);
    if (span->free_count == count)
        list_push_back(&bin->open, &span->run.link);
    else if (unlikely(span->settled))
        bin_reopen(bin, span, span->free_count - count);
    return span->free_count == span->capacity;
}

/* Hollows and settles the open span whose turn would come last, of which there must be one.
 * Returns the bytes that this gave back. */
size_t bin_settle_one(struct bin *bin);

static inline size_t bin_open_blocks(struct bin *bin) {
    return excess_over(load_relaxed(&bin->free_blocks), load_relaxed(&bin->settled_blocks));
}

#endif
