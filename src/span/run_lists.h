/* Short free runs, kept for reuse and sorted by length. The caller serialises these calls. */
#ifndef TARN_SPAN_RUN_LISTS_H
#define TARN_SPAN_RUN_LISTS_H

#include "page/map.h"

enum { LONGEST_LISTED = 64 }; /* pages */

/* All zeroes is empty. */
struct run_lists {
    uint64_t occupied;    /* a bit for each list that has runs */
    _Atomic size_t pages; /* may be read at any time, as a hint */
    unsigned next_victim;
    struct list by_length[LONGEST_LISTED]; /* less one; the newest run first */
};

ALWAYS_INLINE void run_lists_add(struct run_lists *lists, struct run *run) {
    list_push_front(&lists->by_length[run->pages - 1], &run->link);
    lists->occupied |= (uint64_t)1 << (run->pages - 1);
    add_relaxed(&lists->pages, run->pages);
}

ALWAYS_INLINE struct run *run_lists_remove(struct run_lists *lists, struct link *link) {
    struct run *run = (struct run *)link;
    struct list *list = &lists->by_length[run->pages - 1];
    list_remove(list, link);
    lists->occupied ^= (uint64_t)!list->first << (run->pages - 1);
    subtract_relaxed(&lists->pages, run->pages);
    return run;
}

/* The shortest run of at least `pages`, and at most `slack` more; or NULL. */
ALWAYS_INLINE struct run *run_lists_take(struct run_lists *lists, size_t pages, size_t slack) {
    uint64_t fitting = lists->occupied >> (pages - 1) & bit_range(0, slack + 1);
    if (!fitting) return NULL;
    return run_lists_remove(lists, lists->by_length[pages - 1 + lowest_bit(fitting)].first);
}

/* Moves the oldest run of each length in turn to `evicted`, until at most `kept` pages are left.
 * It clears their tags, and returns how many runs that was. */
static inline size_t run_lists_evict(struct run_lists *lists, size_t kept, struct list *evicted) {
    size_t count = 0;
    for (; load_relaxed(&lists->pages) > kept; count++) {
        uint64_t ahead = lists->occupied & UINT64_MAX << lists->next_victim;
        unsigned index = lowest_bit(ahead ? ahead : lists->occupied);
        struct run *run = run_lists_remove(lists, lists->by_length[index].last);
        page_mark(run_first(run), run, TAG_NONE);
        list_push_back(evicted, &run->link);
        lists->next_victim = (index + 1) % LONGEST_LISTED;
    }
    return count;
}

#endif
