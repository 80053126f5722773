/* A thread that ends parks its cache, and the next thread of its shard starts with it warm. Unlike
 * the cache of a sleeping thread, a parked one can be emptied by anybody. */
#ifndef TARN_TCACHE_PARKING_H
#define TARN_TCACHE_PARKING_H

#include "tcache/cache.h"

/* The shard's parked cache, or NULL. */
struct cache *parking_take(unsigned shard);

/* Parks the cache or destroys it. */
void parking_leave(unsigned shard, struct cache *cache);

/* Destroys every parked cache. */
void parking_clear(void);

/* In the child of a fork, which abandons them. */
void parking_forget(void);

#endif
