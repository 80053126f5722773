/* A span is a run cut into equal blocks, with a bit for each that is set while the block is free.
 * Nothing is ever stored in a block. Whoever holds the span serialises these calls. */
#ifndef TARN_CENTRAL_SPAN_H
#define TARN_CENTRAL_SPAN_H

#include "meta/page_map.h"
#include "os/message.h"

enum { SPAN_INLINE_BLOCKS = 512, SPAN_MOST_BLOCKS = UINT16_MAX, RECIPROCAL_SHIFT = 31 };
#define SPAN_MOST_BYTES ((size_t)1 << RECIPROCAL_SHIFT)

struct span {
    struct run run;
    void *owner; /* the pool or the private heap; NULL for malloc */
    uint64_t *free_bits;
    uint32_t block_size;
    uint32_t reciprocal; /* divides the offset of a block by its size */
    uint16_t capacity, free_count;
    uint16_t hollow; /* how many of its OS pages have been purged, or UINT16_MAX if more */
    bool settled;    /* see bin.h */
    uint64_t inline_bits[SPAN_INLINE_BLOCKS / 64];
};
_Static_assert(sizeof(struct span) <= RUN_RECORD_SIZE, "a span fits in the record of its run");

/* The span of an address whose page is tagged as one. */
ALWAYS_INLINE struct span *span_of(const void *block) {
    return (struct span *)page_run(page_of(block));
}

/* Cuts a run into free blocks. With more than SPAN_INLINE_BLOCKS, `bits` must have room for them;
 * otherwise it may be NULL. */
struct span *span_format(struct run *run, size_t block_size, uint64_t *bits, void *owner);

/* The same for a number of blocks, at least one, that need not fill the run. */
struct span *span_format_part(struct run *run, size_t block_size, size_t capacity, uint64_t *bits,
                              void *owner);

void span_free_all(struct span *span);

/* Takes up to `count` free blocks, the lowest first. Returns how many. */
size_t span_take(struct span *span, void **blocks, size_t count);

ALWAYS_INLINE void *span_block(const struct span *span, size_t index) {
    return span->run.start + index * span->block_size;
}

/* The index of a block. Stops the program on any other address in the span. */
ALWAYS_INLINE size_t span_index(const struct span *span, const void *block) {
    size_t offset = (size_t)((const char *)block - span->run.start);
    size_t index = (size_t)((uint64_t)offset * span->reciprocal >> RECIPROCAL_SHIFT);
    if (unlikely(index * span->block_size != offset || index >= span->capacity))
        misuse_interior_pointer(block);
    return index;
}

static inline bool span_is_free(const struct span *span, size_t index) {
    return span->free_bits[index / 64] >> index % 64 & 1;
}

/* These two mark blocks as free, and stop the program if one already is. */
ALWAYS_INLINE void span_put(struct span *span, const void *block) {
    size_t index = span_index(span, block);
    uint64_t *word = &span->free_bits[index / 64], bit = (uint64_t)1 << index % 64;
    if (unlikely(*word & bit)) misuse_double_free(block);
    *word |= bit;
    span->free_count++;
}
void span_put_range(struct span *span, size_t first, size_t count);

/* A streak is blocks that follow each other in memory, upwards or downwards. This puts the one that
 * `blocks` starts with, as far as it lies in the span, and returns its length. `count` > 1. */
size_t span_put_streak(struct span *span, void *const *blocks, size_t count);

/* The first block from `index` on that is free, or that is not; `capacity` if there is none. */
size_t span_find(const struct span *span, size_t index, bool free);

/* Purges the OS pages on which every block is free. Returns the bytes that this newly gave back. */
size_t span_hollow(struct span *span);

/* Takes the hollowed spans out of a list of empty ones without tags, and releases them past the run
 * caches, which would take them for warm. Returns their bytes. */
size_t spans_release_hollow(struct list *spans);

#endif
