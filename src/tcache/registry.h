/* All thread caches: who owns them, and how other threads drain them.
 *
 * A thread that ends leaves its cache vacant, for the next one of its shard. One that ends unseen
 * is just idle: its cache is drained like any other, and goes to the next thread that has the same
 * thread-local storage.
 *
 * Whoever opens, closes or drains a cache first claims it. An owner that finds it claimed does not
 * wait, but makes that call without a cache. */
#ifndef TARN_TCACHE_REGISTRY_H
#define TARN_TCACHE_REGISTRY_H

#include "sync/lock.h"
#include "tcache/tcache.h"

/* For owners. None of these is called from inside the cache's lock. */

/* A closed cache, or NULL if there is no memory. `owner` is an address that no other living thread
 * uses. The cache of a thread that ended unseen may be of another shard, and sets `*inherited`. */
struct tcache *tcache_acquire(const void *owner, unsigned shard, bool *inherited);
void tcache_vacate(struct tcache *cache);

/* Fails if the cache is claimed. `*nudged` says whether it was another thread that closed it. */
bool tcache_open(struct tcache *cache, struct gates gates, bool *nudged);
void tcache_close(struct tcache *cache);

/* For any thread that is inside no cache's lock. `own` is its own cache, and `now` its clock. */

/* Closes the caches whose owners have not read the clock at `now`, so that their next call does. */
void tcaches_nudge(const struct tcache *own, uint32_t now);

/* Drains the caches that have been idle for that long, as far as it can without waiting. */
void tcaches_drain_idle(const struct tcache *own, uint32_t now, uint32_t milliseconds);

/* Drains every cache, and the transfer cache. Without os_barrier, it can only ask other living
 * threads to. */
void tcaches_drain_all(struct tcache *own);

/* Adds the blocks of each class in all caches to `blocks`, and returns the pages of their large
 * blocks. Running threads make it approximate. */
size_t tcaches_count(size_t blocks[CLASS_COUNT]);

/* The bytes in the runs of live large blocks that are no part of the blocks. */
size_t tcaches_large_slack(void);

size_t tcaches_created(void);

/* In the child of a fork: leaves all other caches vacant. One that was being changed loses its
 * blocks. */
void tcaches_keep_only(const struct tcache *own);

extern INTERNAL struct lock drain_lock, tcaches_lock;

/* Checks every stack. Only in the checked build, while no thread is inside a cache. */
void tcaches_validate(void);

/* For that. */
extern INTERNAL _Atomic(struct tcache *) newest_tcache;
// NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument
#define EACH_TCACHE(cache)                                                                         \
    for (struct tcache *cache = atomic_load(&newest_tcache); cache; cache = cache->older)
// NOLINTEND(bugprone-macro-parentheses)

#endif
