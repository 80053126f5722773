#include "tcache/large_cache.h"

#include "page/page.h"
#include "tcache/capacity.h"

/* The more room the cache has, the more misses it takes to get some more. */
#define PAGES_WORTH_A_MISS (32 * BYTES_WORTH_A_MISS / PAGE_BYTES)

static struct large *pop_oldest(struct large_cache *cache, size_t index) {
    struct link *head = &cache->heads[index], *oldest = head->previous;
    if (oldest == head->next) return large_cache_pop_newest(cache, index);
    head->previous = oldest->previous;
    head->previous->next = NULL;
    subtract_relaxed(&cache->pages, index + 1);
    return (struct large *)oldest;
}

/* Releases the oldest run of each length in turn, until at most `kept` pages are left. */
static void spill(struct large_cache *cache, size_t kept) {
    struct list evicted = {0};
    for (; load_relaxed(&cache->pages) > kept; cache->spills++) {
        uint64_t ahead = cache->occupied & UINT64_MAX << cache->next_victim;
        unsigned index = lowest_bit(ahead ? ahead : cache->occupied);
        struct run *run = &pop_oldest(cache, index)->run;
        page_mark(run_first(run), run, TAG_NONE);
        list_push_back(&evicted, &run->link);
        cache->next_victim = (index + 1) % LONGEST_CACHED;
    }
    page_release_all(&evicted);
}

void large_cache_resize(struct tcache *cache, size_t capacity) {
    spill(&cache->large, capacity);
    capacity_change(cache, cache->large.capacity * PAGE_BYTES, capacity * PAGE_BYTES);
    cache->large.capacity = capacity;
}

void large_cache_note_miss(struct tcache *cache, size_t pages) {
    struct large_cache *large = &cache->large;
    if (pages > LONGEST_CACHED || !large->spills) return;
    large->spills--;
    if (large->regrets++ < (large->capacity + pages) / PAGES_WORTH_A_MISS) return;
    if (capacity_may_grow(cache, pages * PAGE_BYTES, large->regrets))
        large_cache_resize(cache, large->capacity + pages);
    large->regrets = 0;
}

bool large_cache_overflow(struct tcache *cache, struct large *block) {
    struct large_cache *large = &cache->large;
    size_t pages = block->run.pages;
    if (pages > LONGEST_CACHED) return false;
    if (pages <= large->capacity)
        spill(large, excess_over(large->capacity - large->capacity / 8, pages));
    if (large_cache_put(large, block)) return true;
    large->spills++;
    return false;
}

void large_cache_review(struct tcache *cache, bool greedy) {
    struct large_cache *large = &cache->large;
    bool used = large->used;
    large->used = false;
    if (!used || greedy) large_cache_resize(cache, used ? large->capacity / 2 : 0);
}
