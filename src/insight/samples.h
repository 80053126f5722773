/* The live blocks that the profiler has picked, and the call stacks that they came from.
 *
 * Every free must ask whether its block is one of them, so there is a mark for each address that a
 * block can have. Like the page map, the marks have two levels and are read without a lock. */
#ifndef TARN_INSIGHT_SAMPLES_H
#define TARN_INSIGHT_SAMPLES_H

#include "base/table.h"
#include "os/lock.h"
#include "span/class.h"

/* A call stack that has live samples. */
struct site {
    struct table_node node; /* by a hash of the frames */
    size_t samples;
    struct estimate {
        double blocks, live, resident;
    } estimate; /* scratch for a snapshot */
    size_t depth;
    void *frames[];
};

struct sample {
    struct table_node node; /* by the block's address */
    struct site *site;
    double weight; /* how many blocks it stands for */
    struct tarn_heap *heap;
    struct link heap_link; /* if it has a private heap */
};

#define LEAF_MARK_WORDS (LEAF_PAGES * PAGE_BYTES / BLOCK_ALIGNMENT / 32)

extern INTERNAL struct samples {
    _Atomic(_Atomic uint32_t *) *marks; /* ROOT_LEAVES leaves, most of them null */
    _Alignas(CACHE_LINE) struct lock lock;
    struct table blocks, sites;
} samples;

/* Fails if there is no memory. */
bool samples_start(void);

ALWAYS_INLINE _Atomic(_Atomic uint32_t *) *marks_leaf(uintptr_t address) {
    return &samples.marks[(address >> LEAF_SHIFT) % ROOT_LEAVES];
}

ALWAYS_INLINE size_t marks_word(uintptr_t address) {
    return address / BLOCK_ALIGNMENT / 32 % LEAF_MARK_WORDS;
}

ALWAYS_INLINE unsigned marks_bit(uintptr_t address) { return address / BLOCK_ALIGNMENT % 32; }

ALWAYS_INLINE bool is_sampled(const void *block) {
    uintptr_t address = (uintptr_t)block;
    _Atomic uint32_t *leaf = load_relaxed(marks_leaf(address));
    return leaf && load_relaxed(&leaf[marks_word(address)]) >> marks_bit(address) & 1;
}

uintptr_t stack_hash(void *const *frames, size_t depth);

/* Records nothing if there is no memory. */
void sample_add(void *block, double weight, void *const *frames, size_t depth);

/* A sample is detached before its block can go to another thread. It is then either attached again
 * or dropped. Detaching returns NULL if the block has none. */
struct sample *sample_detach(const void *block);
void sample_attach(struct sample *sample);
void sample_drop(struct sample *sample);

void samples_drop_heap(struct tarn_heap *heap);

#endif
