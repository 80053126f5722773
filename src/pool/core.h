/* What pools and multipools are made of: a slab list for each size, with local caches before it.
 *
 *     a thread's cache set:       | cache | cache | ...
 *     the common cache set:       | cache | cache | ...
 *                                     |       |
 *                            lock | slabs | slabs | ...  account
 *
 * A private core has only the common set, and takes no locks. In a shared one the common set is
 * under the lock, and a thread that has a thread index gets a set of its own. That set is part of
 * the core, so nothing in a thread outlives a pool, and any thread can close it.
 *
 * Spans come from the engine and go back to it with no lock held. */
#ifndef TARN_POOL_CORE_H
#define TARN_POOL_CORE_H

#include "pool/local_cache.h"
#include "runtime/sampled.h"
#include "runtime/thread_index.h"
#include "runtime/watch.h"
#include "sync/asymmetric.h"

struct cache_set {
    struct asymmetric_lock lock;
    struct local_cache caches[];
};

static inline struct cache_set *cache_set_after(struct cache_set *set) {
    return (struct cache_set *)set->lock.next;
}

static inline size_t cache_set_bytes(size_t classes) {
    return sizeof(struct cache_set) + classes * sizeof(struct local_cache);
}

struct pool_core {
    struct owner owner; /* registered if it has a kind */
    _Atomic(struct cache_set *)
        *by_thread; /* by thread index, if it is shared and not in a caller's buffer */
    bool shared;
    size_t class_count;
    struct slab_list *slabs;
    struct cache_set *common; /* the others follow it */
    struct watch *watch; /* if set, every object comes from it, and the slab lists stay empty */
    struct sampled_owner *sampled;
    struct lock sets_lock; /* with the lock, for making, opening or closing a cache set */
    struct lock lock;
    struct account account;
    _Atomic size_t outside_bytes; /* the part of the backing that is in no slab list */
};

/* A pool core keeps its slab lists, its common cache set and its table of sets in memory that
 * follows it. */
struct core_shape {
    size_t classes;
    bool shared, buffer_backed;
};
size_t core_extra_bytes(struct core_shape shape);

/* Both the pool core and `extra` are zeroed. Each slab list must then be configured, and given its
 * local cache. `front` is for a private pool core's inline path, or NULL. */
void core_start(struct pool_core *core, struct core_shape shape, char *extra, size_t limit);
void core_configure_cache(struct pool_core *core, size_t index, struct tarn_front *front);

/* Lets fork, trims and statistics find it, if it has locks or a name. */
void core_register(struct pool_core *core, const char *name);

/* Releases everything but the memory that core_start was given. */
void core_end(struct pool_core *core);

/* This thread's own cache set, if it has one and that is open. asymmetric_leave must then follow.
 */
ALWAYS_INLINE struct cache_set *core_enter(struct pool_core *core) {
    struct cache_set *set =
        likely(core->by_thread) ? load_relaxed(&core->by_thread[thread_index]) : NULL;
    if (unlikely(!set)) return NULL;
    if (likely(asymmetric_enter(&set->lock))) return set;
    asymmetric_leave(&set->lock);
    return NULL;
}

/* Takes the lock, and returns the cache set that this thread uses. */
struct cache_set *core_lock_cache_set(struct pool_core *core);

void *core_take_slow(struct pool_core *core, size_t index);
void core_put_slow(struct pool_core *core, size_t index, void *object);

/* An object of the slab list with this index, or NULL with ENOMEM. */
ALWAYS_INLINE void *core_take(struct pool_core *core, size_t index) {
    struct cache_set *set = core_enter(core);
    void *object = NULL;
    if (likely(set)) {
        tarn_front_take(&set->caches[index].own, &object);
        asymmetric_leave(&set->lock);
    }
    return likely(object) ? object : core_take_slow(core, index);
}

/* `object` is not null. */
ALWAYS_INLINE void core_put(struct pool_core *core, size_t index, void *object) {
    struct cache_set *set = core_enter(core);
    bool done = false;
    if (likely(set)) {
        done = tarn_front_put(&set->caches[index].own, object);
        asymmetric_leave(&set->lock);
    }
    if (unlikely(!done)) core_put_slow(core, index, object);
}

/* Adds spans for `wanted` blocks to a slab list, as far as it can. Returns how many blocks they
 * have. If `needed`, it tries everything before it gives up. The caller holds no lock. */
size_t core_grow(struct pool_core *core, struct slab_list *slabs, size_t wanted, bool needed);

/* Unlocking releases the spans that have retired. */
static inline void core_lock(struct pool_core *core) {
    if (core->shared) lock_acquire(&core->lock);
}
void core_unlock(struct pool_core *core);

/* Takes the lock and closes the cache sets, which gives the caller every local cache until it
 * unlocks. */
void core_lock_all(struct pool_core *core);

/* As in owner_kind. */
void core_each_lock(struct owner *owner, void (*action)(struct lock *));

/* How many objects of a slab list the program has. The caller holds the lock. */
size_t core_live(struct pool_core *core, size_t index);

/* The rest come after core_lock_all. */

/* Empties every local cache. */
void core_drain(struct pool_core *core);

/* Drains, and retires the spare spans, to make room in the budget. */
void core_reclaim(struct pool_core *core);

void core_clear(struct pool_core *core);

/* Gives all that it can back to the system, reserves included, and returns the bytes. */
size_t core_trim_and_unlock(struct pool_core *core);

#endif
