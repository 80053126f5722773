/* The part of a thread cache that keeps large blocks. A hit takes no lock, whose atomic instruction
 * would wait for the program's writes to its last buffer. Nor does it write to the page map, whose
 * cache lines other threads share: a cached block keeps its tag, and is known by a flag.
 *
 * It starts with no room, and earns it by missing blocks after it has had to let some go. The
 * caller is inside the thread cache's lock. */
#ifndef TARN_TCACHE_LARGE_CACHE_H
#define TARN_TCACHE_LARGE_CACHE_H

#include "base/tuning.h"
#include "central/large.h"

enum { LONGEST_CACHED = LARGE_CACHE_MOST_BLOCK / PAGE_BYTES };
_Static_assert(LONGEST_CACHED <= 64, "one word has a bit for each length");

/* All zeroes is empty. Counts are in pages. Runs are added and taken at the front, which needs no
 * branch: a head's `next` is its newest run and its `previous` its oldest, and nothing reads the
 * `previous` of the newest run or of an empty head. */
struct large_cache {
    uint64_t occupied;    /* a bit for each list that has runs */
    _Atomic size_t pages; /* may be read at any time, as a hint */
    size_t capacity;
    bool used;              /* since the last review */
    size_t spills, regrets; /* blocks that it let go, and that it missed after that */
    unsigned next_victim;
    struct link heads[LONGEST_CACHED]; /* by length, less one */
};

ALWAYS_INLINE struct large *large_cache_pop_newest(struct large_cache *cache, size_t index) {
    struct link *newest = cache->heads[index].next;
    cache->heads[index].next = newest->next;
    cache->occupied ^= (uint64_t)!newest->next << index;
    subtract_relaxed(&cache->pages, index + 1);
    return (struct large *)newest;
}

/* The shortest run of at least `pages`, and at most `slack` more; or NULL. */
ALWAYS_INLINE struct large *large_cache_take(struct large_cache *cache, size_t pages,
                                             size_t slack) {
    uint64_t fitting = cache->occupied >> (pages - 1) & (((uint64_t)2 << slack) - 1);
    if (!fitting) return NULL;
    struct large *large = large_cache_pop_newest(cache, pages - 1 + lowest_bit(fitting));
    assume(large);
    store_relaxed(&large->cached, false);
    cache->used = true;
    return large;
}

/* Fails if there is no room for the block. */
ALWAYS_INLINE bool large_cache_put(struct large_cache *cache, struct large *large) {
    size_t pages = large->run.pages, total = load_relaxed(&cache->pages) + pages;
    if (pages > LONGEST_CACHED || total > cache->capacity) return false;
    struct link *head = &cache->heads[pages - 1], *behind = head->next ? head->next : head;
    settle_in_register(behind);
    store_relaxed(&large->cached, true);
    large->run.link.next = head->next;
    head->next = behind->previous = &large->run.link;
    cache->occupied |= (uint64_t)1 << (pages - 1);
    store_relaxed(&cache->pages, total);
    return true;
}

struct tcache;

/* For when those two have failed. The second fails too if the block is longer than the cache. */
void large_cache_note_miss(struct tcache *cache, size_t pages);
bool large_cache_overflow(struct tcache *cache, struct large *large);

void large_cache_resize(struct tcache *cache, size_t capacity);

/* Empties the cache if it has not been used since the last review, and halves it if `greedy`. */
void large_cache_review(struct tcache *cache, bool greedy);

#endif
