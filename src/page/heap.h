/* A page heap splits and merges runs. Each shard has one, and one more is the pool that they all
 * draw whole huge pages from. This is the structure alone: it makes no system call and no policy.
 *
 * Free neighbours of one state are always merged. Each state has lists by length, newest first, so
 * the best fit, the longest run and the oldest runs are all found without a search.
 *
 * A free run's first and last page have the tag of its heap, which only the holder of that heap's
 * lock sets or clears. So a heap can look at any neighbour of a run. */
#ifndef TARN_PAGE_HEAP_H
#define TARN_PAGE_HEAP_H

#include "meta/page_map.h"
#include "sync/lock.h"

enum { POOL_HEAP = MOST_SHARDS, PAGE_HEAPS, LENGTH_LISTS = 512 };

/* Sets of states. */
enum {
    USED_RUNS = 1 << RUN_DIRTY | 1 << RUN_MUZZY,
    FRESH_RUNS = 1 << RUN_FRESH,
    CLEAN_RUNS = 1 << RUN_CLEAN,
    USABLE_RUNS = USED_RUNS | FRESH_RUNS | CLEAN_RUNS,
};

/* Counts are in pages. The atomic ones may be read without the lock. */
struct page_heap {
    _Alignas(CACHE_LINE) struct lock lock;
    unsigned number;
    _Atomic size_t taken, free[RUN_STATES];
    size_t traffic; /* made resident, or released and not taken again, since the last look at the
                       limits */
    size_t lowest_used; /* the fewest dirty and muzzy pages of this period */
    unsigned period;
    size_t spare_count;
    struct link *spare_records;
    uint64_t occupied[RUN_STATES][LENGTH_LISTS / 64];
    struct list (*lists)[RUN_STATES]; /* by length; it comes with the first records */
};

struct free_run {
    struct run run;
    unsigned period; /* in which it last changed */
};

static inline size_t page_heap_used_pages(const struct page_heap *heap) {
    return load_relaxed(&heap->free[RUN_DIRTY]) + load_relaxed(&heap->free[RUN_MUZZY]);
}

extern INTERNAL struct page_heap page_heaps[PAGE_HEAPS];

static inline struct page_heap *page_pool(void) { return &page_heaps[POOL_HEAP]; }

/* The next heap that has been used after `heap`, or the first after NULL, which is the pool. */
struct page_heap *page_heap_after(const struct page_heap *heap);
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares its argument
#define EACH_PAGE_HEAP(heap) for (struct page_heap *heap = NULL; (heap = page_heap_after(heap));)

/* Locking also sets aside records, for which it may let go of the lock. The lock is held whatever
 * it returns, which is whether there are enough to hand out a run. A heap takes no run until this
 * has succeeded once. */
bool page_heap_lock(struct page_heap *heap);
void page_heap_unlock(struct page_heap *heap);

/* The rest need the lock. */

/* Whether there are records for one page_heap_extract. Handing out runs leaves some for that, since
 * giving memory back must work when no more metadata can be mapped. */
static inline bool page_heap_can_cut(const struct page_heap *heap) {
    return heap->spare_count >= 2;
}

/* A record for pages that have none, and the end of one. */
struct run *page_heap_record(struct page_heap *heap, struct page_range range);
void page_heap_forget(struct page_heap *heap, struct run *run);

/* Adds a run that has no tags. Returns the free run that it became part of. */
struct run *page_heap_insert(struct page_heap *heap, struct run *run, enum run_state state);

/* The free run of this heap that starts or ends at this page, if it is in one of the states. */
struct run *page_heap_neighbour(const struct page_heap *heap, size_t page, unsigned states);

/* A place for a request: its first page, and the free run that holds that. */
struct place {
    struct run *run; /* NULL for none */
    size_t first;
};

/* Prefers one used run, then adjacent runs around a used one, then a fresh or a clean run. */
struct place page_heap_find(const struct page_heap *heap, size_t pages, size_t alignment,
                            unsigned states);

/* What the pages of a cut were like. The ranges are the smallest that hold all such pages. */
struct cut {
    struct run *run;
    struct page_range used, clean;
    struct run *rest; /* the free run that follows, if it was part of the last one that was cut */
};

/* Takes pages out of one or more adjacent free runs. */
void page_heap_cut(struct page_heap *heap, struct place place, size_t pages, struct cut *cut);

/* Takes these pages of one free run, and returns them as a run in the same state. */
struct run *page_heap_extract(struct page_heap *heap, struct run *run, struct page_range range);

/* Shortens a run that is not listed to `pages`, and returns the rest. */
struct run *run_split(struct page_heap *heap, struct run *run, size_t pages);

/* Visits the runs of a state that have about `least` pages or more, while `visit` returns true: the
 * longest first, and of equal ones the oldest. With `only_idle` it stops in each list at a run that
 * has changed in this period. `visit` may extract from the run that it is given. */
void page_heap_each(struct page_heap *heap, enum run_state state, size_t least, bool only_idle,
                    bool (*visit)(struct page_heap *, struct run *, void *context), void *context);

/* Makes a run the last of its list to be visited. */
void page_heap_pass_over(struct page_heap *heap, struct run *run);

/* Which list holds runs of this length. */
size_t page_heap_list_of(size_t pages);

#endif
