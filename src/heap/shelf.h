/* The part of a thread's cache that keeps large blocks of up to LONGEST_LISTED pages. A hit takes
 * no lock, whose atomic instruction would wait for the program's writes to its last buffer. Nor
 * does it write to the page map, whose cache lines other threads share: a shelved block keeps its
 * tag, and is known by a flag in its record.
 *
 * A shelf starts with no room, and earns it by missing blocks after it has had to let some go. */
#ifndef TARN_HEAP_SHELF_H
#define TARN_HEAP_SHELF_H

#include "heap/cache.h"
#include "heap/large.h"

/* The slow halves of the two functions below. */
void shelf_note_miss(struct cache *cache, size_t pages);
bool shelf_make_room(struct cache *cache, size_t pages);

/* A block of at least `pages`, and at most `slack` more; or NULL. */
ALWAYS_INLINE struct large *shelf_take(struct cache *cache, size_t pages, size_t slack) {
    if (pages > LONGEST_LISTED || cache == &empty_cache) return NULL;
    struct large *large = (struct large *)run_lists_take(&cache->shelf.runs, pages, slack);
    cache->shelf.used = true;
    if (likely(large))
        store_relaxed(&large->shelved, false);
    else
        shelf_note_miss(cache, pages);
    return large;
}

ALWAYS_INLINE bool shelf_put(struct cache *cache, struct large *large) {
    struct shelf *shelf = &cache->shelf;
    size_t pages = large->run.pages;
    if (pages > LONGEST_LISTED || cache == &empty_cache) return false;
    if (load_relaxed(&shelf->runs.pages) + pages > shelf->room && !shelf_make_room(cache, pages))
        return false;
    store_relaxed(&large->shelved, true);
    run_lists_add(&shelf->runs, &large->run);
    return true;
}

/* Gives the shelf room for that many pages. */
void shelf_resize(struct cache *cache, size_t room);

#endif
