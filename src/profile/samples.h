/* The live blocks that the profiler has picked, and the call stacks that they came from. Each has a
 * mark, and its span is watched, so that `free` looks for the mark. */
#ifndef TARN_PROFILE_SAMPLES_H
#define TARN_PROFILE_SAMPLES_H

#include "base/table.h"
#include "central/class.h"
#include "sync/lock.h"

/* There is a mark for each place that a block can have in 4 GiB. Higher addresses wrap. */
#define MARK_BYTES (UINT32_MAX / (8 * BLOCK_ALIGNMENT) + 1)

ALWAYS_INLINE size_t mark_byte(const void *block) {
    return (uint32_t)(uintptr_t)block / (8 * BLOCK_ALIGNMENT);
}

struct tarn_heap;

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
    struct table_node node; /* by the low 32 bits of the address, which choose the mark */
    void *block;
    struct site *site;
    double weight; /* how many blocks it stands for */
    struct tarn_heap *heap;
    struct link heap_link; /* if it has a private heap */
};

extern INTERNAL struct samples {
    _Atomic uint8_t *marks; /* MARK_BYTES of them, mostly untouched */
    _Alignas(CACHE_LINE) struct lock lock;
    struct table blocks, sites;
} samples;

/* Fails if there is no memory. */
bool samples_start(void);

ALWAYS_INLINE unsigned mark_bit(const void *block) {
    return 1U << (uintptr_t)block / BLOCK_ALIGNMENT % 8;
}

/* Wrong only for a block that lies a multiple of 4 GiB from a sampled one. Needs no lock. */
ALWAYS_INLINE bool is_marked(const void *block) {
    return load_relaxed(&samples.marks[mark_byte(block)]) & mark_bit(block);
}

/* Records nothing if there is no memory. */
void sample_add(void *block, double weight, void *const *frames, size_t depth);

/* A sample is detached before its block can go to another thread. It is then either attached again
 * or dropped. Detaching returns NULL if the block has none. */
struct sample *sample_detach(const void *block);
void sample_attach(struct sample *sample);
void sample_drop(struct sample *sample);

void samples_drop_heap(struct tarn_heap *heap);

#endif
