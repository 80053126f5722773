/* What pools and multipools are made of: a store for each size, with fronts before it.
 *
 *     a seat's lane:       | front | front | ...
 *     the common lane:     | front | front | ...
 *                              |       |
 *                     lock | store | store | ...  account
 *
 * A private depot has only the common lane, and takes no locks. In a shared one the common lane is
 * under the lock, and a thread that has a seat gets a lane of its own. That lane is part of the
 * depot, so nothing in a thread outlives a pool, and any thread can close its door.
 *
 * Spans come from the engine and go back to it with no lock held. */
#ifndef TARN_POOL_DEPOT_H
#define TARN_POOL_DEPOT_H

#include "pool/front.h"
#include "runtime/sampled.h"
#include "runtime/thread_index.h"
#include "runtime/watch.h"
#include "sync/asymmetric.h"

struct lane {
    struct asymmetric_lock door;
    struct pool_front fronts[];
};

static inline struct lane *lane_after(struct lane *lane) { return (struct lane *)lane->door.next; }

static inline size_t lane_bytes(size_t stores) {
    return sizeof(struct lane) + stores * sizeof(struct pool_front);
}

struct depot {
    struct owner owner;            /* registered if it has a kind */
    _Atomic(struct lane *) *seats; /* by seat, if it is shared and not in a caller's buffer */
    bool shared;
    size_t store_count;
    struct store *stores;
    struct lane *common; /* the others follow it */
    struct watch *watch; /* if set, every object comes from it, and the stores stay empty */
    struct sampled_owner *sampled;
    struct lock gate; /* with the lock, for making, opening or closing a lane */
    struct lock lock;
    struct account account;
    _Atomic size_t outside_bytes; /* the part of the backing that is in no store */
};

/* A depot keeps its stores, its common lane and its seats in memory that follows it. */
struct depot_shape {
    size_t stores;
    bool shared, lodged;
};
size_t depot_extra_bytes(struct depot_shape shape);

/* Both the depot and `extra` are zeroed. Each store must then be configured, and given its front.
 * `path` is for a private depot's inline path, or NULL. */
void depot_start(struct depot *depot, struct depot_shape shape, char *extra, size_t limit);
void depot_configure_front(struct depot *depot, size_t index, struct tarn_front *path);

/* Lets fork, trims and statistics find it, if it has locks or a name. */
void depot_register(struct depot *depot, const char *name);

/* Releases everything but the memory that depot_start was given. */
void depot_end(struct depot *depot);

/* This thread's own lane, if it has one and that is open. asymmetric_leave must then follow. */
ALWAYS_INLINE struct lane *depot_enter(struct depot *depot) {
    struct lane *lane = likely(depot->seats) ? load_relaxed(&depot->seats[thread_index]) : NULL;
    if (unlikely(!lane)) return NULL;
    if (likely(asymmetric_enter(&lane->door))) return lane;
    asymmetric_leave(&lane->door);
    return NULL;
}

/* Takes the lock, and returns the lane that this thread uses. */
struct lane *depot_lock_lane(struct depot *depot);

void *depot_take_slow(struct depot *depot, size_t index);
void depot_put_slow(struct depot *depot, size_t index, void *object);

/* An object of the store with this index, or NULL with ENOMEM. */
ALWAYS_INLINE void *depot_take(struct depot *depot, size_t index) {
    struct lane *lane = depot_enter(depot);
    void *object = NULL;
    if (likely(lane)) {
        tarn_front_take(&lane->fronts[index].own, &object);
        asymmetric_leave(&lane->door);
    }
    return likely(object) ? object : depot_take_slow(depot, index);
}

/* `object` is not null. */
ALWAYS_INLINE void depot_put(struct depot *depot, size_t index, void *object) {
    struct lane *lane = depot_enter(depot);
    bool done = false;
    if (likely(lane)) {
        done = tarn_front_put(&lane->fronts[index].own, object);
        asymmetric_leave(&lane->door);
    }
    if (unlikely(!done)) depot_put_slow(depot, index, object);
}

/* Adds spans for `wanted` blocks to a store, as far as it can. Returns how many blocks they have.
 * If `needed`, it tries everything before it gives up. The caller holds no lock. */
size_t depot_grow(struct depot *depot, struct store *store, size_t wanted, bool needed);

/* Unlocking releases the spans that have retired. */
static inline void depot_lock(struct depot *depot) {
    if (depot->shared) lock_acquire(&depot->lock);
}
void depot_unlock(struct depot *depot);

/* Takes the lock and closes the lanes, which gives the caller every front until it unlocks. */
void depot_lock_all(struct depot *depot);

/* As in owner_kind. */
void depot_each_lock(struct owner *owner, void (*action)(struct lock *));

/* How many objects of a store the program has. The caller holds the lock. */
size_t depot_live(struct depot *depot, size_t index);

/* The rest come after depot_lock_all. */

/* Empties every front. */
void depot_drain(struct depot *depot);

/* Drains, and retires the spare spans, to make room in the budget. */
void depot_reclaim(struct depot *depot);

void depot_clear(struct depot *depot);

/* Gives all that it can back to the system, reserves included, and returns the bytes. */
size_t depot_trim_and_unlock(struct depot *depot);

#endif
