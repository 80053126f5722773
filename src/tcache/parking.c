#include "tcache/parking.h"

#include "central/shard.h"
#include "tcache/shelf.h"

#define MOST_PARKED_BYTES (2 * MIB)

static _Atomic(struct cache *) parked[MOST_SHARDS];

struct cache *parking_take(unsigned shard) {
    return load_relaxed(&parked[shard]) ? atomic_exchange(&parked[shard], NULL) : NULL;
}

void parking_leave(unsigned shard, struct cache *cache) {
    shelf_repay(cache);
    if (cache->ration <= MOST_PARKED_BYTES) cache = atomic_exchange(&parked[shard], cache);
    if (cache) cache_destroy(cache);
}

void parking_clear(void) {
    for (unsigned shard = 0; shard < load_relaxed(&shards_used); shard++) {
        struct cache *cache = parking_take(shard);
        if (cache) cache_destroy(cache);
    }
}

void parking_forget(void) {
    for (unsigned shard = 0; shard < MOST_SHARDS; shard++) store_relaxed(&parked[shard], NULL);
}
