#include "central/shard.h"

#include "base/bits.h"
#include "base/tuning.h"
#include "os/process.h"

_Atomic size_t shards_used = 1;
unsigned shard_count;

static _Atomic size_t threads[MOST_SHARDS];

void shards_start(void) {
    shard_count = (unsigned)min_size(SHARDS_PER_CPU * os_cpu_count(), MOST_SHARDS);
}

unsigned shard_join(void) {
    unsigned best;
    size_t fewest;
    do {
        best = 0;
        fewest = load_relaxed(&threads[0]);
        for (unsigned shard = 1; shard < shard_count && fewest; shard++) {
            size_t count = load_relaxed(&threads[shard]);
            if (count < fewest) best = shard, fewest = count;
        }
    } while (!atomic_compare_exchange_weak(&threads[best], &fewest, fewest + 1));

    raise_to(&shards_used, best + 1);
    return best;
}

void shard_leave(unsigned shard) { atomic_fetch_sub(&threads[shard], 1); }

size_t shards_population(void) {
    size_t total = 0;
    for (unsigned shard = 0; shard < shard_count; shard++) total += load_relaxed(&threads[shard]);
    return total;
}

void shards_keep_only(unsigned shard) {
    for (unsigned other = 0; other < shard_count; other++)
        store_relaxed(&threads[other], other == shard);
}
