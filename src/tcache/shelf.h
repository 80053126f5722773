/* The part of a thread's cache that keeps large blocks of up to LONGEST_LISTED pages. A hit takes
 * no lock, whose atomic instruction would wait for the program's writes to its last buffer. Nor
 * does it write to the page map, whose cache lines other threads share: a shelved block keeps its
 * tag, and is known by a flag in its record.
 *
 * A shelf starts with no room, and earns it by missing blocks after it has had to let some go. Once
 * its cache's ration can grow no more, it borrows against the blocks that its thread holds. It
 * repays once the thread has freed most of those, or ends. Frees by other threads go unseen. */
#ifndef TARN_TCACHE_SHELF_H
#define TARN_TCACHE_SHELF_H

#include "malloc/large.h"
#include "tcache/cache.h"

/* A block from the shelf, or NULL. A shelf is small, so to hit often it hands out blocks up to half
 * as long again; but not one that is to be cleared, which is left to the caller. */
ALWAYS_INLINE struct large *shelf_take(struct cache *cache, size_t size, bool zeroed) {
    if (size - 1 >= LONGEST_LISTED * PAGE_BYTES) return NULL;
    size_t pages = pages_for(size), slack = zeroed ? 0 : pages / 2;
    struct large *large = (struct large *)run_lists_take(&cache->shelf.runs, pages, slack);
    if (!large) return NULL;
    cache->shelf.used = true;
    large->used = (uint32_t)pages;
    large->zeroed = zeroed;
    store_relaxed(&large->shelved, false);
    return large;
}

/* Fails if there is no room for the block. */
ALWAYS_INLINE bool shelf_put(struct cache *cache, struct run *run) {
    struct shelf *shelf = &cache->shelf;
    if (run->pages > LONGEST_LISTED || load_relaxed(&shelf->runs.pages) + run->pages > shelf->room)
        return false;
    store_relaxed(&((struct large *)run)->shelved, true);
    run_lists_add(&shelf->runs, run);
    return true;
}

/* For when those two have failed. The first is given the run that was taken instead, and the second
 * fails too if the block is longer than the shelf. */
void shelf_note_miss(struct cache *cache, const struct run *run);
bool shelf_overflow(struct cache *cache, struct run *run);

/* For when realloc has changed a run's length, or has moved it without a free. */
void shelf_note_resize(struct cache *cache, size_t pages_before, size_t pages_after);

void shelf_repay(struct cache *cache);

/* Halves the shelf's room and its loan that many times. */
void shelf_shrink(struct cache *cache, size_t halvings);
enum { HALVINGS_TO_NOTHING = 16 };

#endif
