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

void shelf_note_miss(struct cache *cache, size_t pages) {
    struct shelf *shelf = &cache->shelf;
    if (!shelf->spills) return;
    shelf->spills--;
    if (shelf->regrets++ < (shelf->room + pages) / PAGES_WORTH_A_MISS) return;
    shelf->regrets = 0;
    if (ration_may_grow(cache->ration, pages * PAGE_BYTES))
        shelf_resize(cache, shelf->room + pages);
}

bool shelf_make_room(struct cache *cache, size_t pages) {
    size_t room = cache->shelf.room;
    if (pages <= room)
        spill(cache, excess_over(room - room / 8, pages));
    else
        cache->shelf.spills++;
    return pages <= room;
}
