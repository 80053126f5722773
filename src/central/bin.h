/* A bin holds spans of one block size. A span with free blocks is on one of three lists, which are
 * used in this order:
 *
 *     open      in the order in which they stopped being full, so each gathers free blocks
 *     sparse    mostly free, and left alone in the hope that they fall empty; only malloc has these
 *     purged    all that could be purged in them has been
 *
 * The caller serialises these calls. Counts may be read at any time, as hints. */
#ifndef TARN_CENTRAL_BIN_H
#define TARN_CENTRAL_BIN_H

#include "central/span.h"

enum span_list {
    SPANS_OPEN,
    SPANS_SPARSE,
    SPANS_PURGED,
    SPAN_LISTS,
    SPAN_FULL = SPAN_LISTS,
    SPAN_AWAY, /* out of its bin, while it is purged */
};

/* All zeroes is an empty bin. */
struct bin {
    struct list spans[SPAN_LISTS];
    _Atomic size_t free_blocks;
    _Atomic size_t blocks;   /* free or not */
    _Atomic size_t taken_at; /* of one of malloc's: its shard's taken_bytes when it was last used */
};

/* Moves a span to the front or the back of a list, or to none. */
ALWAYS_INLINE void bin_move(struct bin *bin, struct span *span, unsigned list, bool front) {
    if (span->list < SPAN_LISTS) list_remove(&bin->spans[span->list], &span->run.link);
    span->list = list & 7;
    if (list < SPAN_LISTS)
        (front ? list_push_front : list_push_back)(&bin->spans[list], &span->run.link);
}

/* The span to take blocks from next, or NULL. */
static inline struct span *bin_first(const struct bin *bin) {
    for (unsigned list = 0; list < SPAN_LISTS; list++)
        if (bin->spans[list].first) return (struct span *)bin->spans[list].first;
    return NULL;
}

/* Adds a span to the open ones, or removes one. */
void bin_add(struct bin *bin, struct span *span);
void bin_remove(struct bin *bin, struct span *span);

/* As bin_first, but it opens the span. After taking, call bin_note_taken. */
struct span *bin_next(struct bin *bin);

static inline void bin_note_taken(struct bin *bin, struct span *span, size_t count) {
    subtract_relaxed(&bin->free_blocks, count);
    if (!span->free_count) bin_move(bin, span, SPAN_FULL, false);
}

/* Call this after putting `count` blocks into a span of the bin. It returns true if all the span's
 * blocks are now free. */
ALWAYS_INLINE bool bin_note_put(struct bin *bin, struct span *span, size_t count) {
    add_relaxed(&bin->free_blocks, count);
    if (span->list != SPANS_OPEN) bin_move(bin, span, SPANS_OPEN, false);
    return span->free_count == span->capacity;
}

/* Purges the open span whose turn would come last, of which there must be one. Returns the bytes
 * that this gave back. */
size_t bin_purge_one(struct bin *bin);

#endif
