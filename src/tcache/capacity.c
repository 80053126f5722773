#include "tcache/capacity.h"

#include "base/tuning.h"
#include "central/shard.h"
#include "page/page.h"

/* Only what exceeds the least capacity is charged, so small caches never touch these. */
static _Atomic size_t charged, payers;

static size_t charge_for(size_t capacity) { return excess_over(capacity, CACHE_LEAST_CAPACITY); }

static size_t budget(void) {
    size_t usual = max_size(CACHE_BUDGET, shard_count * MIB);
    size_t limit = load_relaxed(&page_settings.limit) * PAGE_BYTES;
    return limit ? min_size(usual, limit / 8) : usual;
}

/* Half of the budget is kept for modest caches, so that a few busy threads cannot take it all. */
bool capacity_may_grow(struct tcache *cache, size_t more, size_t misses) {
    size_t wanted = load_relaxed(&cache->capacity) + more;
    if (wanted <= CACHE_LEAST_CAPACITY || wanted > CACHE_MOST_CAPACITY)
        return wanted <= CACHE_LEAST_CAPACITY;
    bool modest = wanted <= budget() / max_size(load_relaxed(&payers), 1) / 2;
    bool possible = load_relaxed(&charged) + more <= (modest ? budget() : budget() / 2);
    if (!possible) cache->refusals += (unsigned)misses;
    return possible;
}

bool capacity_is_greedy(const struct tcache *cache) {
    size_t share = budget() / max_size(load_relaxed(&payers), 1);
    return charge_for(load_relaxed(&cache->capacity)) > 2 * share &&
           load_relaxed(&charged) > budget() / 2;
}

void capacity_change(struct tcache *cache, size_t before, size_t after) {
    size_t old_charge = charge_for(load_relaxed(&cache->capacity));
    add_relaxed(&cache->capacity, after - before);
    size_t charge = charge_for(load_relaxed(&cache->capacity));
    if (charge == old_charge) return;
    atomic_fetch_add_explicit(&charged, charge - old_charge, memory_order_relaxed);
    if (!charge || !old_charge)
        atomic_fetch_add_explicit(&payers, charge ? 1 : SIZE_MAX, memory_order_relaxed);
}
