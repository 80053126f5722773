#include "span/run_cache.h"

#include "span/shard.h"

#define LONGEST 64 /* pages */
#define BUDGET (16 * MIB / PAGE_BYTES)
#define LEAST_ROOM (512 * KIB / PAGE_BYTES)
#define MOST_ROOM (12 * MIB / PAGE_BYTES)

/* A cache earns a page more room by missing runs that it had evicted. The more room it has, the
 * more misses a page costs. */
enum { EARNED_PAGES_PER_MISS = 16 };

static struct run_cache {
    _Alignas(CACHE_LINE) struct lock lock;
    uint64_t occupied; /* a bit for each list that has runs */
    _Atomic size_t pages;
    size_t earned;            /* pages of room beyond the least */
    size_t evicted, regrets;  /* runs */
    _Atomic size_t shortfall; /* pages that were missed since the last eviction */
    _Atomic bool used;
    unsigned next_victim;
    struct list lists[LONGEST]; /* by length less one, the newest first */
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
    list_push_front(&cache->lists[run->pages - 1], &run->link);
    cache->occupied |= (uint64_t)1 << (run->pages - 1);
    add_relaxed(&cache->pages, run->pages);
    page_mark(run_first(run), run, TAG_CACHED);
}

static struct run *delist(struct run_cache *cache, struct link *link) {
    struct run *run = (struct run *)link;
    struct list *list = &cache->lists[run->pages - 1];
    list_remove(list, link);
    if (!list->first) cache->occupied &= ~((uint64_t)1 << (run->pages - 1));
    subtract_relaxed(&cache->pages, run->pages);
    page_mark(run_first(run), run, TAG_NONE);
    return run;
}

/* Takes the oldest run of each length in turn, until at most `kept` pages are left. */
static void evict_and_unlock(struct run_cache *cache, size_t kept) {
    struct list evicted = {0};
    store_relaxed(&cache->shortfall, 0);
    while (load_relaxed(&cache->pages) > kept) {
        uint64_t ahead = cache->occupied & UINT64_MAX << cache->next_victim;
        unsigned index = lowest_bit(ahead ? ahead : cache->occupied);
        list_push_back(&evicted, &delist(cache, cache->lists[index].last)->link);
        cache->evicted++;
        cache->next_victim = (index + 1) % LONGEST;
    }
    lock_release(&cache->lock);
    page_release_all(&evicted);
}

static void flush(struct run_cache *cache, bool idle) {
    if (!load_relaxed(&cache->pages)) return;
    lock_acquire(&cache->lock);
    if (idle) cache->earned -= cache->earned / 4;
    evict_and_unlock(cache, 0);
}

static void unlock_within_room(struct run_cache *cache) {
    if (likely(load_relaxed(&cache->pages) <= LEAST_ROOM + cache->earned)) {
        lock_release(&cache->lock);
        return;
    }
    cache->earned = min_size(cache->earned, most_earned());
    size_t room = LEAST_ROOM + cache->earned;
    evict_and_unlock(cache, room - max_size(room / 8, LEAST_ROOM / 2));
}

static struct run *take_cached(struct run_cache *cache, size_t pages, unsigned flags) {
    size_t most = flags & RUN_ROOMY ? min_size(pages + pages / 4, LONGEST) : pages;
    lock_acquire(&cache->lock);
    uint64_t fitting = cache->occupied & bit_range(pages - 1, most - pages + 1);
    struct run *run = fitting ? delist(cache, cache->lists[lowest_bit(fitting)].first) : NULL;
    if (!run) note_miss(cache);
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
    if (growth - load_relaxed(&growth_then) < FRAME_PAGES) return false;
    store_relaxed(&growth_then, growth);
    return true;
}

struct run *run_cache_take(unsigned shard, size_t pages, size_t alignment, unsigned flags) {
    struct run_cache *cache = &caches[shard];
    struct run *run = pages <= LONGEST && alignment == 1 ? take_cached(cache, pages, flags) : NULL;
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
    if (run->pages > LONGEST) {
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
        if (run->pages > LONGEST)
            list_push_back(&long_runs, &run->link);
        else
            enlist(&caches[shard], run);
    }
    unlock_within_room(&caches[shard]);
    page_release_all(&long_runs);
}

size_t run_cache_pages(unsigned shard) { return load_relaxed(&caches[shard].pages); }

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
