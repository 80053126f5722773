/* A span is a run cut into equal blocks, with a bit for each that is set while the block is free.
 * The allocator follows no state in a block. Whoever holds the span serialises these calls. */
#ifndef TARN_CENTRAL_SPAN_H
#define TARN_CENTRAL_SPAN_H

#include "meta/page_map.h"
#include "os/memory.h"
#include "os/message.h"

enum { SPAN_INLINE_BLOCKS = 512, SPAN_MOST_BLOCKS = UINT16_MAX, RECIPROCAL_SHIFT = 31 };
#define SPAN_MOST_BYTES ((size_t)1 << RECIPROCAL_SHIFT)

struct span {
    struct run run; /* the label of one of malloc's is the tag of its shard and bin */
    union {
        void *owner;                           /* the pool or the private heap */
        _Atomic(struct survivors *) survivors; /* of one of malloc's: see recut.h */
    };
    uint64_t *free_bits;
    uint32_t block_size;
    uint32_t reciprocal; /* divides the offset of a block by its size */
    uint16_t capacity, free_count;
    uint16_t purged;           /* how many of its OS pages have been, up to UINT16_MAX */
    uint8_t list : 3;          /* see bin.h */
    uint8_t touched : 1;       /* a block has come back since the last look at it */
    uint8_t blocked : 4;       /* the sixteenths of its blocks that survivors overlap */
    uint8_t watched : 4;       /* how many of its blocks the sampler follows, or 15 for many */
    uint8_t watched_pages : 4; /* where those start, or did: see span_page_bit */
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

static inline uint32_t reciprocal_of(size_t block_size) {
    return (uint32_t)(SPAN_MOST_BYTES - 1) / (uint32_t)block_size + 1;
}

static inline size_t span_offset(const struct span *span) {
    return (size_t)span->run.colour * CACHE_LINE;
}

/* From the first block to the end of the run. */
static inline size_t span_room(const struct span *span) {
    return run_bytes(&span->run) - span_offset(span);
}

ALWAYS_INLINE char *span_base(const struct span *span) {
    return span->run.start + span_offset(span);
}

ALWAYS_INLINE void *span_block(const struct span *span, size_t index) {
    return span_base(span) + index * span->block_size;
}

/* The index of a block. Stops the program on any other address in the span. */
ALWAYS_INLINE size_t span_index(const struct span *span, const void *block) {
    size_t offset = (size_t)((const char *)block - span_base(span));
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

/* The bytes of the whole OS pages on which every block is free, and the same after purging them.
 * `end` is how far from the first block the last free one may reach. Neither changes the span. */
size_t span_purgeable(const struct span *span, size_t end);
size_t span_purge_gaps(const struct span *span, size_t end);

static inline size_t span_purged_bytes(const struct span *span) {
    return span->purged * os_page_size;
}

/* Records that so many bytes are now purged. Returns how many more than before that is. */
size_t span_note_purged(struct span *span, size_t bytes);

/* Counts a span as resident again, before blocks are taken from it. */
void span_refill(struct span *span);

/* Takes the partly purged spans out of a list of empty ones without tags, and releases them as
 * purged. Returns their bytes. */
size_t spans_release_purged(struct list *spans);

#endif
