/* The live blocks that the profiler has picked, and the call stacks that they came from. Each has a
 * mark, and its page is watched, so that `free` looks for the mark. */
#ifndef TARN_PROFILE_SAMPLES_H
#define TARN_PROFILE_SAMPLES_H

#include "base/table.h"
#include "central/class.h"
#include "runtime/world.h"

/* There is a mark for each place that a block can have in 4 GiB. Higher addresses wrap. */
#define MARK_BYTES (UINT32_MAX / (8 * BLOCK_ALIGNMENT) + 1)

ALWAYS_INLINE size_t mark_byte(const void *block) {
    return (uint32_t)(uintptr_t)block / (8 * BLOCK_ALIGNMENT);
}

struct tarn_heap;

/* The pool, arena or private heap that a block came from. For malloc it is all zeroes. */
struct label {
    const char *kind;
    char name[OWNER_NAME_SIZE];
};

/* A site with a `depth` above this has lost its outermost frames. */
enum { SITE_MOST_FRAMES = 256 };

/* A call stack that has live samples with one label. */
struct site {
    struct table_node node; /* by a hash of the frames and the label */
    size_t samples;
    struct estimate {
        double blocks, allocated, held, pinned;
        double variance, guessed; /* the second is pinned in classes where it has no sample */
        double in_class, variance_in_class;
    } estimate; /* scratch for a snapshot */
    struct label label;
    size_t depth;
    void *frames[];
};

/* The profiler's record of a pool, a multipool or an arena. */
struct sampled_owner {
    struct label label;
    struct list samples; /* in order of their serials */
};

struct sample {
    struct table_node node; /* by the bits of the address that choose the mark */
    void *block;
    size_t size;   /* as it was asked for */
    double weight; /* how many blocks it stands for */
    struct site *site;
    struct sampled_owner *owner; /* NULL for malloc and private heaps */
    uint64_t serial;             /* which the owner gave it */
    struct tarn_heap *heap;
    struct link link; /* if it has an owner or a private heap */

    /* Scratch for a snapshot. */
    struct sample *next;
    struct share {
        double blocks, held, pinned;
    } share;
};

static inline size_t sample_bytes(const struct sample *sample) {
    return (size_t)(sample->weight * (double)max_size(sample->size, 1));
}

extern INTERNAL struct samples {
    _Atomic uint8_t *marks; /* MARK_BYTES of them, mostly untouched */
    _Alignas(CACHE_LINE) struct lock lock;
    struct table blocks, sites;
    _Atomic size_t bytes; /* that all the samples stand for */
} samples;

/* Fails if there is no memory. */
bool samples_start(void);

ALWAYS_INLINE unsigned mark_bit(const void *block) {
    return 1U << (uintptr_t)block / BLOCK_ALIGNMENT % 8;
}

/* Wrong only for a block that shares its 16 bytes with a sampled one, or lies a multiple of 4 GiB
 * from them. Needs no lock. */
ALWAYS_INLINE bool is_marked(const void *block) {
    return load_relaxed(&samples.marks[mark_byte(block)]) & mark_bit(block);
}

/* Records a copy of `picked`, which has its block, size, weight, owner and serial; or nothing, if
 * there is no memory. */
void sample_add(const struct sample *picked, void *const *frames, size_t depth);

/* A sample is detached before its block can go to another thread. It is then either attached again
 * or dropped. Detaching returns NULL if the block has none. */
struct sample *sample_detach(const struct sampled_owner *owner, const void *block);
void sample_attach(struct sample *sample);
void sample_drop(struct sample *sample);

size_t samples_bytes_of_heap(struct tarn_heap *heap);
void samples_drop_heap(struct tarn_heap *heap);

/* `name` may be NULL. Returns NULL if there is no memory. */
struct sampled_owner *sampled_owner_make(const char *kind, const char *name);
void sampled_owner_free(struct sampled_owner *owner);

/* Of the samples with a serial above that one. No other thread is using the owner. */
size_t samples_bytes_after(const struct sampled_owner *owner, uint64_t serial);
void samples_drop_after(struct sampled_owner *owner, uint64_t serial);

#endif
