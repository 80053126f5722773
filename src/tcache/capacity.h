/* All thread caches keep to one budget, which counts what they would hold if they were full. A
 * cache that is refused counts that, and if it goes on its thread drains the caches of threads that
 * are not running. The caller is inside the cache's lock. */
#ifndef TARN_TCACHE_CAPACITY_H
#define TARN_TCACHE_CAPACITY_H

#include "tcache/tcache.h"

/* Sizes are in bytes. `misses` is how many have led to the request. */
bool capacity_may_grow(struct tcache *cache, size_t more, size_t misses);
void capacity_change(struct tcache *cache, size_t before, size_t after);

/* Whether the cache has far more than its share of a budget that is nearly spent. */
bool capacity_is_greedy(const struct tcache *cache);

#endif
