/* What pools and multipools are made of: a store for each size, with fronts before it.
 *
 *     lane 0:   lock | front | front | ...
 *     lane 1:   lock | front | front | ...      a shared depot has a lane for each shard
 *                        |       |
 *               lock | store | store | ...  account
 *
 * Nothing is kept in a thread, so nothing there outlives a pool. A private depot has one lane, and
 * takes no locks. Lanes are locked in order, and before the stores. Spans come from the engine and
 * go back to it with no lock held. */
#ifndef TARN_POOL_DEPOT_H
#define TARN_POOL_DEPOT_H

#include "heap/thread.h"
#include "heap/watch.h"
#include "pool/front.h"

struct lane {
    struct lock lock;
    struct pool_front fronts[];
};

struct depot {
    struct owner owner; /* registered if it has a kind */
    bool shared;
    unsigned lane_count;
    size_t lane_bytes, store_count;
    char *lanes;
    struct store *stores;
    struct watch *watch; /* if set, every object comes from it, and the stores stay empty */
    struct lock lock;
    struct account account;
    _Atomic size_t outside_bytes; /* the part of the backing that is in no store */
};

/* A depot keeps its lanes and its stores in memory that follows it. */
struct depot_shape {
    size_t stores;
    bool shared, lodged;
};
size_t depot_extra_bytes(struct depot_shape shape);

/* Both the depot and `extra`, which starts on a cache line, are zeroed. Each store must then be
 * configured, and given its fronts. `path` is for a private depot's inline path, or NULL. */
void depot_start(struct depot *depot, struct depot_shape shape, char *extra, size_t limit);
void depot_configure_fronts(struct depot *depot, size_t index, struct tarn_front *path);

/* Lets fork, trims and statistics find it, if it has locks or a name. */
void depot_register(struct depot *depot, const char *name);

/* Releases everything but the memory that depot_start was given. */
void depot_end(struct depot *depot);

static inline struct lane *depot_lane(const struct depot *depot, size_t index) {
    return (struct lane *)(depot->lanes + index * depot->lane_bytes);
}

/* Picks this thread's lane and locks it. */
ALWAYS_INLINE struct lane *depot_enter(struct depot *depot) {
    struct lane *lane = depot_lane(depot, depot->lane_count > 1 ? thread_shard() : 0);
    if (depot->shared) lock_acquire(&lane->lock);
    return lane;
}

ALWAYS_INLINE void depot_leave(struct depot *depot, struct lane *lane) {
    if (depot->shared) lock_release(&lane->lock);
}

/* For when the lane's front has failed. Both leave the lane. */
void *depot_refill(struct depot *depot, struct lane *lane, size_t index);
void depot_overflow(struct depot *depot, struct lane *lane, size_t index, void *object);

/* An object of the store with this index, or NULL with ENOMEM. */
ALWAYS_INLINE void *depot_take(struct depot *depot, size_t index) {
    struct lane *lane = depot_enter(depot);
    void *object;
    if (unlikely(!tarn_front_take(lane->fronts[index].path, &object)))
        return depot_refill(depot, lane, index);
    depot_leave(depot, lane);
    return object;
}

/* `object` is not null. */
ALWAYS_INLINE void depot_put(struct depot *depot, size_t index, void *object) {
    struct lane *lane = depot_enter(depot);
    if (likely(tarn_front_put(lane->fronts[index].path, object)))
        depot_leave(depot, lane);
    else
        depot_overflow(depot, lane, index, object);
}

/* Adds spans for `wanted` blocks to a store, as far as it can. Returns how many blocks they have.
 * If `needed`, it tries everything before it gives up. The caller holds no lock. */
size_t depot_grow(struct depot *depot, struct store *store, size_t wanted, bool needed);

/* The lock of the stores and the account; and that with those of all lanes. Unlocking releases the
 * spans that have retired. */
static inline void depot_lock(struct depot *depot) {
    if (depot->shared) lock_acquire(&depot->lock);
}
void depot_unlock(struct depot *depot);
void depot_lock_all(struct depot *depot);
void depot_unlock_all(struct depot *depot);

/* For a watched depot, whose account is otherwise unused. The caller holds no lock. */
static inline void depot_note_peak(struct depot *depot, size_t bytes) {
    depot_lock(depot);
    account_note_peak(&depot->account, bytes);
    depot_unlock(depot);
}

/* The caller of the rest holds all the locks. */

/* Empties every front. */
void depot_drain(struct depot *depot);

/* Drains, and retires the spare spans, to make room in the budget. */
void depot_reclaim(struct depot *depot);

/* How many objects of a store the program has. */
size_t depot_live(struct depot *depot, size_t index);

void depot_clear(struct depot *depot);

/* Gives all that it can back to the system, reserves included, and returns the bytes. */
size_t depot_trim_and_unlock(struct depot *depot);

#endif
