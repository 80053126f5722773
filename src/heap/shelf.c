#include "heap/shelf.h"

#include "heap/ration.h"
#include "span/run_cache.h"

/* The more room a shelf has, the more misses it takes to get some more. */
enum { PAGES_WORTH_A_MISS = 4 };

static void spill(struct cache *cache, size_t kept) {
    struct shelf *shelf = &cache->shelf;
    struct list evicted = {0};
    size_t before = load_relaxed(&shelf->runs.pages);
    shelf->spills += run_lists_evict(&shelf->runs, kept, &evicted);
    shelf->drained += before - load_relaxed(&shelf->runs.pages);
    if (evicted.first) run_cache_release_all(cache_shard(cache), &evicted);
}

static void resize(struct cache *cache, size_t room, size_t loan) {
    struct shelf *shelf = &cache->shelf;
    spill(cache, room);
    ration_change(&cache->ration, (shelf->room - shelf->loan) * PAGE_BYTES,
                  (room - loan) * PAGE_BYTES);
    ration_change_loan(shelf->loan * PAGE_BYTES, loan * PAGE_BYTES);
    shelf->room = room;
    shelf->loan = loan;
}

void shelf_shrink(struct cache *cache, size_t halvings) {
    halvings = min_size(halvings, HALVINGS_TO_NOTHING);
    resize(cache, cache->shelf.room >> halvings, cache->shelf.loan >> halvings);
}

void shelf_note_miss(struct cache *cache, size_t size) {
    struct shelf *shelf = &cache->shelf;
    size_t pages = pages_for(size);
    if (!shelf->spills || pages > LONGEST_LISTED) return;
    shelf->used = true;
    shelf->drained = 0;
    shelf->spills--;
    if (shelf->regrets++ < (shelf->room + pages) / PAGES_WORTH_A_MISS) return;
    shelf->regrets = 0;
    if (ration_may_grow(cache->ration, pages * PAGE_BYTES))
        resize(cache, shelf->room + pages, shelf->loan);
    else if (ration_may_borrow(cache->ration + shelf->loan * PAGE_BYTES, pages * PAGE_BYTES))
        resize(cache, shelf->room + pages, shelf->loan + pages);
}

bool shelf_overflow(struct cache *cache, struct run *run) {
    struct shelf *shelf = &cache->shelf;
    if (run->pages > LONGEST_LISTED || cache == &empty_cache) return false;
    if (shelf->loan && shelf->drained > shelf->room / 2)
        resize(cache, shelf->room - shelf->loan, 0);
    if (run->pages <= shelf->room)
        spill(cache, excess_over(shelf->room - shelf->room / 8, run->pages));
    else
        shelf->spills++;
    return shelf_put(cache, run);
}
