/* The central tier of malloc: for each shard, a set of bins under one lock.
 *
 * A span's label names its shard and bin, and changes only under that shard's lock. A span can move
 * to another shard or class while its blocks are out, so a block that comes back finds its shard by
 * the label, and checks it again under the lock.
 *
 * The span's pages carry the label as their tag, which is all that `free` looks at. They have
 * TAG_CHECKED instead while that would not do: the span has survivors of another size, or purged
 * pages that have lost the marks of free blocks. So has a page with a block that the sampler
 * follows.
 *
 * The callers of these hold no lock that allocation needs. */
#ifndef TARN_CENTRAL_CENTRAL_H
#define TARN_CENTRAL_CENTRAL_H

#include "central/class.h"
#include "central/recut.h"
#include "sync/lock.h"

void central_start(void);

/* Takes up to `count` blocks, and at least one unless memory has run out. Returns how many. */
size_t central_take(unsigned shard, size_t bin, void **blocks, size_t count);

/* Returns blocks of any bins and shards, using the array as scratch. If the last went to a large
 * bin that is now mostly free, the result is about how many blocks are still out of it, and
 * otherwise 0. */
size_t central_return(void **blocks, size_t count);

static inline bool tag_is_small(unsigned tag) { return tag_names_bin(tag) || tag == TAG_CHECKED; }

/* The index of the block at this offset from a span's first. */
ALWAYS_INLINE size_t class_index(size_t size_class, size_t offset) {
    return (size_t)((uint64_t)offset * classes.reciprocal[size_class] >> RECIPROCAL_SHIFT);
}

/* The label of the block's span, or 0 unless the address plainly starts a block that is out of it
 * and is no survivor. If the span is cut again meanwhile, this either sees the old label, which is
 * right for the block, or finds the block among the survivors. */
UNSYNCHRONISED_INLINE unsigned central_plain_label(const void *block) {
    const struct span *span = span_of(block);
    unsigned label = atomic_load_explicit(&span->run.label, memory_order_acquire);
    size_t size_class = class_of_bin(label & TAG_BIN_MASK);
    size_t offset = (size_t)((const char *)block - span_base(span));
    size_t index = class_index(size_class, offset);
    bool plain = index * classes.size[size_class] == offset && index < span->capacity &&
                 !(span->inline_bits[index / 64] >> index % 64 & 1) &&
                 !span_may_be_survivor(span, block);
    return likely(plain) ? label : 0;
}

/* What a block of a page with such a tag is. The label is 0 for a survivor. Stops the program
 * unless the address starts a block that is out of its span. */
struct block_info {
    unsigned label;
    uint32_t size;
};
struct block_info central_inspect(const void *block);

/* Makes the free of a live block, and of its neighbours, leave the fast path; or no longer. */
void central_watch(const void *block, bool watched);

/* Purges inside sparse spans, and returns the bytes given back. */
enum purge_cause {
    PURGE_AFTER_FREES, /* the quiet spans, beyond what the dirty limit has learnt to bear */
    PURGE_STALE,       /* failing that, those of bins that have fallen out of use */
    PURGE_IDLE,        /* the quiet spans, once a period */
    PURGE_FOR_GROWTH,  /* any, since the heap has had to grow in spite of them */
    PURGE_EVERYTHING,  /* open spans too; it waits for any other purge */
};
size_t central_purge(enum purge_cause cause, size_t most);

/* In bytes, from counters that are read without a lock. */
struct central_counts {
    size_t spans, out; /* `out` is the blocks that are live or cached */
    size_t sparse;     /* the resident part of sparse spans */
    size_t returned;   /* ever; it wraps */
};
struct central_counts central_counts(void);

/* The bytes of a shard's spans of one of the GROUPED_CLASSES, as a hint. */
size_t central_class_bytes(unsigned shard, size_t size_class);

void central_each_lock(void (*action)(struct lock *));

/* Checks every span and bin. Only in the checked build, with every lock held. */
void central_validate(void);

/* Stops the program with the best account of a pointer that leads to no live block. */
COLD _Noreturn void misuse_unknown_block(const void *pointer);

#endif
