/* Cutting a sparse span again, for another class. When blocks survive by chance and sizes shift,
 * this is what gives the holes between them to the new size.
 *
 *     before:  | . | A | . | . | . | . | . | . | B | . | . | . |
 *     after:   |   taken   |   free    |   taken   |   free    |
 *
 * The live blocks become survivors, which a record beside the span lists. A new block that overlaps
 * one counts as taken until the survivor is freed. A span can be cut again any number of times.
 *
 * Whoever holds the span serialises these calls, except span_may_be_survivor. */
#ifndef TARN_CENTRAL_RECUT_H
#define TARN_CENTRAL_RECUT_H

#include "base/tuning.h"
#include "central/class.h"
#include "central/span.h"

enum { SURVIVOR_GRANULES = USUAL_SPAN / BLOCK_ALIGNMENT };

/* A bit for each 16 bytes from the span's first block on. */
struct survivors {
    uint64_t starts[SURVIVOR_GRANULES / 64], covered[SURVIVOR_GRANULES / 64];
};

static inline struct survivors *span_survivors(const struct span *span) {
    return load_relaxed(&span->survivors);
}

/* Needs no lock, if the caller holds the block and has read the span's label first.
 * It may be wrong only in saying yes: a record can go, but not while the block is in it. */
ALWAYS_INLINE bool span_may_be_survivor(const struct span *span, const void *block) {
    const struct survivors *survivors = span_survivors(span);
    size_t offset = (size_t)((const char *)block - span_base(span));
    size_t granule = offset / BLOCK_ALIGNMENT % SURVIVOR_GRANULES;
    return survivors && survivors->covered[granule / 64] >> granule % 64 & 1;
}

/* The size of the survivor at this address, or 0 if none covers it. Stops the program on an address
 * inside one. */
size_t span_survivor_size(const struct span *span, const void *block);

/* The same, and it frees the survivor. If that was the last, its record is handed back. */
size_t span_free_survivor(struct span *span, const void *block, struct survivors **unused);

/* Makes a copy of any of malloc's spans that has the same gaps between live blocks. One that was
 * cut again gets finer blocks, since most of a block that a survivor overlaps may be free. */
void span_copy_gaps(const struct span *span, struct span *copy);

/* Whether most of the span would be free in blocks of this size. If so, `plan` is what span_recut
 * needs. */
bool span_plan_recut(const struct span *span, size_t block_size, struct survivors *plan);

/* `*record` is a spare one, which this may take. The caller then changes the span's label. */
void span_recut(struct span *span, size_t block_size, const struct survivors *plan,
                struct survivors **record);

/* Of the blocks that are out of any of malloc's spans, survivors included. */
struct span_use {
    size_t blocks, bytes;
    size_t survivors;
};
struct span_use span_use(const struct span *span);

#endif
