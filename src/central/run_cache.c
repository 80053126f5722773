#include "central/run_cache.h"

#include "central/run_lists.h"
#include "central/shard.h"

#define BUDGET (16 * MIB / PAGE_BYTES)
#define LEAST_ROOM (512 * KIB / PAGE_BYTES)
#define MOST_ROOM (12 * MIB / PAGE_BYTES)

/* A cache earns a page more room by missing runs that it had evicted. The more room it has, the
 * more misses a page costs. */
enum { EARNED_PAGES_PER_MISS = 16 };

static struct run_cache {
    _Alignas(CACHE_LINE) struct lock lock;
    size_t earned;            /* pages of room beyond the least */
    size_t evicted, regrets;  /* runs */
    _Atomic size_t shortfall; /* pages that were missed since the last eviction */
    _Atomic bool used;
    struct run_lists runs;
} caches[MOST_SHARDS];

/* All caches share a small budget and a part of the heap. */
static size_t most_earned(void) {
    size_t share = (BUDGET + page_counts().taken / 4) / load_relaxed(&shards_used);
    return excess_over(min_size(share, MOST_ROOM), LEAST_ROOM);
}

static void note_miss(struct run_cache *cache) {
    if (!cache->evicted) return;
    cache->evicted--;
    if (++cache->regrets <= cache->earned / EARNED_PAGES_PER_MISS) return;
    cache->regrets = 0;
    cache->earned = min_size(cache->earned + 1, most_earned());
}

static void enlist(struct run_cache *cache, struct run *run) {
    run_lists_add(&cache->runs, run);
    page_mark(run_first(run), run, TAG_CACHED);
}

/* Leaves at most `kept` pages. */
static void evict_and_unlock(struct run_cache *cache, size_t kept) {
    struct list evicted = {0};
    store_relaxed(&cache->shortfall, 0);
    cache->evicted += run_lists_evict(&cache->runs, kept, &evicted);
    lock_release(&cache->lock);
    page_release_all(&evicted);
}

static void flush(struct run_cache *cache, bool idle) {
    if (!load_relaxed(&cache->runs.pages)) return;
    lock_acquire(&cache->lock);
    if (idle) cache->earned -= cache->earned / 4;
    evict_and_unlock(cache, 0);
}

static void unlock_within_room(struct run_cache *cache) {
    if (likely(load_relaxed(&cache->runs.pages) <= LEAST_ROOM + cache->earned)) {
        lock_release(&cache->lock);
        return;
    }
    cache->earned = min_size(cache->earned, most_earned());
    size_t room = LEAST_ROOM + cache->earned;
    evict_and_unlock(cache, room - max_size(room / 8, LEAST_ROOM / 2));
}

static struct run *take_cached(struct run_cache *cache, size_t pages, unsigned flags) {
    lock_acquire(&cache->lock);
    struct run *run = run_lists_take(&cache->runs, pages, flags & RUN_ROOMY ? pages / 4 : 0);
    if (run)
        page_mark(run_first(run), run, TAG_NONE);
    else
        note_miss(cache);
    store_relaxed(&cache->used, true);
    lock_release(&cache->lock);
    if (run && flags & PAGE_ZEROED) page_clear(run->start, run_bytes(run));
    return run;
}

/* A shard that keeps growing fetches several runs at a time. */
static struct run *take_with_spares(struct run_cache *cache, size_t pages) {
    size_t ahead = min_size(load_relaxed(&cache->shortfall) / 2, LEAST_ROOM / 2);
    struct list runs = {0};
    add_relaxed(&cache->shortfall, pages);
    page_take_warm(pages, 1 + ahead / pages, &runs);
    struct run *run = list_pop(&runs);
    if (!runs.first) return run;
    lock_acquire(&cache->lock);
    while (runs.last) {
        struct link *spare = runs.last;
        list_remove(&runs, spare);
        enlist(cache, (struct run *)spare);
    }
    unlock_within_room(cache);
    return run;
}

/* Other shards' caches are looked at once for each frame by which the heap grows. */
static bool others_are_due(void) {
    static _Atomic size_t growth_then;
    size_t growth = load_relaxed(&page_growth);
    if (growth - load_relaxed(&growth_then) < HUGE_PAGE_PAGES) return false;
    store_relaxed(&growth_then, growth);
    return true;
}

struct run *run_cache_take(unsigned shard, size_t pages, size_t alignment, unsigned flags) {
    struct run_cache *cache = &caches[shard];
    struct run *run =
        pages <= LONGEST_LISTED && alignment == 1 ? take_cached(cache, pages, flags) : NULL;
    if (run) return run;
    if (page_stock() >= pages)
        run = alignment == 1 && !flags ? take_with_spares(cache, pages)
                                       : page_take(pages, alignment, flags | PAGE_WARM_ONLY);
    if (run) return run;
    flush(cache, false);
    if (others_are_due()) run_caches_flush(true);
    return page_take(pages, alignment, flags);
}

void run_cache_release(unsigned shard, struct run *run) {
    if (run->pages > LONGEST_LISTED) {
        page_release(run);
        return;
    }
    lock_acquire(&caches[shard].lock);
    enlist(&caches[shard], run);
    unlock_within_room(&caches[shard]);
}

void run_cache_release_all(unsigned shard, struct list *runs) {
    struct list long_runs = {0};
    lock_acquire(&caches[shard].lock);
    for (struct run *run; (run = list_pop(runs));) {
        if (run->pages > LONGEST_LISTED)
            list_push_back(&long_runs, &run->link);
        else
            enlist(&caches[shard], run);
    }
    unlock_within_room(&caches[shard]);
    page_release_all(&long_runs);
}

size_t run_cache_pages(unsigned shard) { return load_relaxed(&caches[shard].runs.pages); }

void run_caches_flush(bool only_idle) {
    for (unsigned shard = 0; shard < load_relaxed(&shards_used); shard++) {
        struct run_cache *cache = &caches[shard];
        if (only_idle && load_relaxed(&cache->used))
            store_relaxed(&cache->used, false);
        else
            flush(cache, true);
    }
}

void run_caches_each_lock(void (*action)(struct lock *)) {
    for (unsigned shard = 0; shard < shard_count; shard++) action(&caches[shard].lock);
}
