#include "heap/shelf.h"

#include "heap/ration.h"
#include "span/run_cache.h"

/* The more room a shelf has, the more misses it takes to get some more. */
enum { PAGES_WORTH_A_MISS = 4 };

static void spill(struct cache *cache, size_t kept) {
    struct list evicted = {0};
    cache->shelf.spills += run_lists_evict(&cache->shelf.runs, kept, &evicted);
    if (evicted.first) run_cache_release_all(cache_shard(cache), &evicted);
}

void shelf_resize(struct cache *cache, size_t room) {
    spill(cache, room);
    ration_change(&cache->ration, cache->shelf.room * PAGE_BYTES, room * PAGE_BYTES);
    cache->shelf.room = room;
}

void shelf_note_miss(struct cache *cache, size_t size) {
    struct shelf *shelf = &cache->shelf;
    size_t pages = pages_for(size);
    if (!shelf->spills || pages > LONGEST_LISTED) return;
    shelf->used = true;
    shelf->spills--;
    if (shelf->regrets++ < (shelf->room + pages) / PAGES_WORTH_A_MISS) return;
    shelf->regrets = 0;
    if (ration_may_grow(cache->ration, pages * PAGE_BYTES))
        shelf_resize(cache, shelf->room + pages);
}

bool shelf_overflow(struct cache *cache, struct run *run) {
    if (run->pages > LONGEST_LISTED || cache == &empty_cache) return false;
    size_t room = cache->shelf.room;
    if (run->pages <= room)
        spill(cache, excess_over(room - room / 8, run->pages));
    else
        cache->shelf.spills++;
    return shelf_put(cache, run);
}
