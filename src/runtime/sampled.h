/* How a pool or an arena shows its blocks to the profiler. One that is created while the profiler
 * is on gets a sampled_owner, and closes its inline paths so that every call comes by. Its blocks
 * lie where they would have anyway. For any other the pointer is NULL, and these do nothing.
 *
 * The caller holds no lock. */
#ifndef TARN_RUNTIME_SAMPLED_H
#define TARN_RUNTIME_SAMPLED_H

#include "malloc/hooks.h"

/* `kind` is a constant, and `name` may be NULL. */
static inline struct sampled_owner *sampled_open(const char *kind, const char *name) {
    const struct sampler *active = atomic_load(&sampler);
    return unlikely(active) ? active->open_owner(kind, name) : NULL;
}

static inline void sampled_close(struct sampled_owner *owner) {
    if (unlikely(owner)) atomic_load(&sampler)->close_owner(owner);
}

/* Returns `block`, which may be NULL. Serials start at 1, and never fall. */
static inline void *sampled_allocate(struct sampled_owner *owner, void *block, size_t size,
                                     uint64_t serial) {
    if (unlikely(owner)) atomic_load(&sampler)->consider_owned(owner, block, size, serial);
    return block;
}

/* This and the next two come before the blocks are freed. */
static inline void sampled_free(struct sampled_owner *owner, void *block) {
    if (unlikely(owner)) atomic_load(&sampler)->forget_owned(owner, block);
}

static inline void sampled_move(struct sampled_owner *owner, void *from, void *to) {
    if (unlikely(owner)) atomic_load(&sampler)->follow_owned(owner, from, to);
}

/* For all blocks with a higher serial. No other thread is using the owner. */
static inline void sampled_free_after(struct sampled_owner *owner, uint64_t serial) {
    if (unlikely(owner)) atomic_load(&sampler)->forget_owned_after(owner, serial);
}

#endif
