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
 * No system call is made under the lock: spans, stacks and sets are made, purged and freed outside
 * it. */
#ifndef TARN_POOL_CORE_H
#define TARN_POOL_CORE_H

#include "pool/local_cache.h"
#include "runtime/sampled.h"
#include "runtime/thread_index.h"
#include "runtime/watch.h"
#include "sync/asymmetric.h"

#include <tarn/heap.h>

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
    struct owner owner;                     /* registered if it has a kind */
    _Atomic(struct cache_set *) *by_thread; /* if it is shared and not in a caller's buffer */
    bool shared;
    size_t class_count;
    struct slab_list *slabs;  /* one for each class, and then that of any slices */
    struct cache_set *common; /* the others follow it */
    struct watch *watch; /* if set, every object comes from it, and the slab lists stay empty */
    struct sampled_owner *sampled;
    struct lock sets_lock; /* for closing sets and for purging; with `lock`, for opening a set */
    struct lock lock;
    struct account account;
    _Atomic size_t outside_bytes; /* the part of the backing that is in no slab list */
    size_t borrowed_bytes;        /* of the loans that are larger than any class */
};

/* A pool core keeps its slab lists, its common cache set and its table of sets in memory that
 * follows it. */
struct core_shape {
    size_t classes;
    bool shared, buffer_backed, sliced;
};
size_t core_extra_bytes(struct core_shape shape);

/* Both the pool core and `extra` are zeroed. Each slab list must then be configured, and given its
 * local cache. `front` is for a private pool core's inline path, or NULL. */
void core_start(struct pool_core *core, struct core_shape shape, char *extra, size_t limit,
                tarn_heap *heap);
void core_configure_cache(struct pool_core *core, size_t index, struct tarn_front *front);

/* Lets fork, trims and statistics find it, if it has locks or a name; and so the heap that it draws
 * on. */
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

/* Grows a slab list to a capacity, or fails part of the way. The caller holds no lock. */
bool core_grow(struct pool_core *core, struct slab_list *slabs, size_t capacity);

/* Call this with no lock held when the engine or else the budget has refused `bytes`, and try again
 * for as long as it returns true. `attempts` starts zeroed. */
struct attempts {
    unsigned budget, engine;
};
bool core_make_room(struct pool_core *core, size_t bytes, bool engine_refused,
                    struct attempts *attempts);

/* Whether a multipool should look for a loan before it grows. The caller holds no lock. */
bool core_borrows_early(struct pool_core *core, size_t size);

/* Whether to look for a loan before making room. The first loan waits until room has been made
 * once. */
static inline bool core_should_borrow(const struct pool_core *core, struct attempts attempts) {
    return core->account.slices &&
           (attempts.budget || attempts.engine || load_relaxed(&core->account.loans));
}

/* Unlocking releases the spans that have retired. */
static inline void core_lock(struct pool_core *core) {
    if (!core->shared) return;
    lock_acquire(&core->lock);
    if (TARN_CHECKED) os_hot_locks_held++;
}
void core_unlock(struct pool_core *core);

/* The same, and returns the bytes that releasing them gave back to the system. */
size_t core_unlock_and_count(struct pool_core *core);

/* Between these two no thread has a cache set open, and no other purges a span. */
void core_close(struct pool_core *core);
void core_reopen(struct pool_core *core);

/* Closes the cache sets and takes the lock, which gives the caller every local cache and every span
 * until it unlocks. */
void core_lock_all(struct pool_core *core);

/* As in owner_kind. */
void core_each_lock(struct owner *owner, void (*action)(struct lock *));

/* How many objects of a slab list the program has. The caller holds the lock. */
size_t core_live(struct pool_core *core, size_t index);

/* Empties every local cache, and frees every object. These come after core_lock_all. */
void core_drain(struct pool_core *core);
void core_clear(struct pool_core *core);

/* Gives all that it can back to the system, reserves included, and returns the bytes. The caller
 * holds no lock. */
size_t core_trim(struct pool_core *core);

/* Checks every invariant. Only in the checked build, while no other thread is using the core. */
void core_validate(struct pool_core *core);

#endif
