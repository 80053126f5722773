#include "tcache/shelf.h"

#include "central/run_cache.h"
#include "malloc/thread.h"
#include "tcache/ration.h"

/* The more room a shelf has, the more misses it takes to get some more. */
enum { PAGES_WORTH_A_MISS = 4 };

/* The thread's live blocks of these lengths. It is a guess, since blocks pass between threads. */
static size_t held_pages(struct shelf *shelf) {
    return excess_over(self.fetched, load_relaxed(&shelf->runs.pages));
}

static void note_departure(size_t pages) { self.fetched = excess_over(self.fetched, pages); }

static void spill(struct cache *cache, size_t kept) {
    struct shelf *shelf = &cache->shelf;
    struct list evicted = {0};
    size_t before = load_relaxed(&shelf->runs.pages);
    shelf->spills += run_lists_evict(&shelf->runs, kept, &evicted);
    if (cache == self.cache) note_departure(before - load_relaxed(&shelf->runs.pages));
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

void shelf_repay(struct cache *cache) { resize(cache, cache->shelf.room - cache->shelf.loan, 0); }

/* A free that fits on the shelf skips this, so a loan stands only if freeing all would overflow. */
static void review_loan(struct cache *cache) {
    struct shelf *shelf = &cache->shelf;
    if (!shelf->loan) return;
    bool secured = self.fetched > shelf->room && held_pages(shelf) >= shelf->room / 2;
    if (!secured || !ration_lends()) shelf_repay(cache);
}

void shelf_shrink(struct cache *cache, size_t halvings) {
    halvings = min_size(halvings, HALVINGS_TO_NOTHING);
    resize(cache, cache->shelf.room >> halvings, cache->shelf.loan >> halvings);
    review_loan(cache);
}

/* More ration goes to repay the loan first. */
static void grow(struct cache *cache, size_t pages) {
    struct shelf *shelf = &cache->shelf;
    size_t room = shelf->room + pages, total = cache->ration + shelf->loan * PAGE_BYTES;
    size_t repaid = min_size(shelf->loan, pages);
    if (ration_may_grow(cache->ration, pages * PAGE_BYTES))
        resize(cache, room - repaid, shelf->loan - repaid);
    else if (room + room / 2 <= held_pages(shelf) && ration_may_borrow(total, pages * PAGE_BYTES))
        resize(cache, room, shelf->loan + pages);
}

void shelf_note_miss(struct cache *cache, const struct run *run) {
    struct shelf *shelf = &cache->shelf;
    if (run->pages > LONGEST_LISTED) return;
    self.fetched += run->pages;
    if (!shelf->spills) return;
    shelf->used = true;
    shelf->spills--;
    if (shelf->regrets++ < (shelf->room + run->pages) / PAGES_WORTH_A_MISS) return;
    shelf->regrets = 0;
    grow(cache, run->pages);
}

void shelf_note_resize(struct cache *cache, size_t pages_before, size_t pages_after) {
    if (pages_before <= LONGEST_LISTED) note_departure(pages_before);
    if (pages_after <= LONGEST_LISTED) self.fetched += pages_after;
    review_loan(cache);
}

bool shelf_overflow(struct cache *cache, struct run *run) {
    struct shelf *shelf = &cache->shelf;
    if (run->pages > LONGEST_LISTED) return false;
    if (run->pages <= shelf->room)
        spill(cache, excess_over(shelf->room - shelf->room / 8, run->pages));
    bool shelved = shelf_put(cache, run);
    if (!shelved) {
        if (cache != &empty_cache) shelf->spills++;
        note_departure(run->pages);
    }
    review_loan(cache);
    return shelved;
}
