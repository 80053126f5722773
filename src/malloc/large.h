/* Blocks that have a run of their own. Only its first page is tagged. */
#ifndef TARN_MALLOC_LARGE_H
#define TARN_MALLOC_LARGE_H

#include "meta/run.h"

struct large {
    struct run run;
    void *owner;   /* as in a span */
    uint32_t used; /* the most pages that were asked for; the rest is untouched headroom */
    bool zeroed;
    _Atomic bool shelved; /* freed, although it has its tag: see shelf.h */
};

/* For a run that is tagged TAG_LARGE. */
static inline bool large_is_shelved(const struct run *run) {
    return load_relaxed(&((struct large *)run)->shelved);
}

/* These return NULL if the page cache refuses. Neither size nor alignment is above RUN_MOST_BYTES.
 * The run has no tag yet. */
struct run *large_take(unsigned shard, size_t size, size_t alignment, bool zeroed);

/* Takes back a run from large_take, whose tag has been cleared. */
void large_release(unsigned shard, struct run *run);

/* Makes the run hold `size` bytes, with room to grow further in small steps. Returns it, or the run
 * that took over its contents and its first page's tag, or NULL with nothing changed. */
struct run *large_resize(unsigned shard, struct run *run, size_t size);

#endif
