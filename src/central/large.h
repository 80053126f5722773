/* Blocks that have a run of their own. Only its first page is tagged.
 *
 * When a thread asks malloc for the same size again, the block starts up to 4 KiB into its run, at
 * another multiple of a cache line each time. Equal buffers then do not compete for the same sets
 * of the processor's cache. */
#ifndef TARN_CENTRAL_LARGE_H
#define TARN_CENTRAL_LARGE_H

#include "meta/page_map.h"

struct large {
    struct run run;
    void *owner;         /* as in a span */
    size_t size;         /* that may be used; the rest of the run is untouched headroom */
    uint16_t offset;     /* of the block */
    _Atomic bool cached; /* freed, although it has its tag: see tcache/large_cache.h */
    bool lazy;           /* it was not seen to deserve huge pages */
};

/* A staggered block's run has at least this much to spare, which gives it 32 places to start. */
enum { LARGE_SLACK = 2 * KIB };

/* For a run that is tagged TAG_LARGE. */
static inline bool large_is_cached(const struct run *run) {
    return load_relaxed(&((struct large *)run)->cached);
}

static inline char *large_block(const struct large *large) {
    return large->run.start + large->offset;
}

static inline size_t large_usable_size(size_t size) { return align_up(size, CACHE_LINE); }

static inline size_t large_slack(const struct large *large) {
    return run_bytes(&large->run) - large->size;
}

/* All zeroes is a beginning. */
struct stagger {
    uint32_t sizes[8]; /* some that were asked for lately, by a hash */
    size_t turn;
};

ALWAYS_INLINE size_t stagger_slot(size_t size) { return (uint32_t)size * 0x9e3779b9U >> 29; }

/* What the run of a block of this size needs to spare. Runs that are a multiple of 64 KiB long
 * would compete for the same sets of the TLB, so those get a page more. */
ALWAYS_INLINE size_t stagger_slack(const struct stagger *stagger, size_t size) {
    if (stagger->sizes[stagger_slot(size)] != (uint32_t)size) return 0;
    return LARGE_SLACK + (pages_for(size + LARGE_SLACK) % 8 ? 0 : PAGE_BYTES);
}

/* Places a block of `size` bytes in a run, which has `slack` or more to spare. */
ALWAYS_INLINE char *large_place(struct large *large, size_t size, size_t slack,
                                struct stagger *stagger) {
    large->size = large_usable_size(size);
    large->offset = 0;
    stagger->sizes[stagger_slot(size)] = (uint32_t)size;
    if (!slack) return large->run.start;
    size_t places = large_slack(large) >= 2 * LARGE_SLACK ? 2 * LARGE_SLACK : LARGE_SLACK;
    large->offset = (uint16_t)(++stagger->turn * CACHE_LINE & (places - 1));
    return large_block(large);
}

/* These return NULL if the page layer refuses. Neither size nor alignment is above RUN_MOST_BYTES.
 * The run has no tag yet, and its block starts with it. `source` is as in page/density.h. */
struct large *large_take(unsigned shard, size_t size, size_t alignment, bool zeroed,
                         uintptr_t source);

/* Makes the block hold `size` bytes, with room to grow further in small steps. Returns it, or the
 * run that took over its contents and its first page's tag, or NULL with nothing changed. */
struct large *large_resize(unsigned shard, struct large *large, size_t size, uintptr_t source);

/* The same, only in place. */
bool large_resize_in_place(struct large *large, size_t size);

#endif
