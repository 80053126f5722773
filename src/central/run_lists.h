/* Short free runs, kept for reuse and sorted by length. The caller serialises these calls. */
#ifndef TARN_CENTRAL_RUN_LISTS_H
#define TARN_CENTRAL_RUN_LISTS_H

#include "meta/page_map.h"

enum { LONGEST_LISTED = 64 }; /* pages */

/* All zeroes is empty. Runs are added and taken at the front, which needs no branch: a head's
 * `next` is its newest run and its `previous` its oldest, and nothing reads the `previous` of the
 * newest run or of an empty head. */
struct run_lists {
    uint64_t occupied;    /* a bit for each list that has runs */
    _Atomic size_t pages; /* may be read at any time, as a hint */
    unsigned next_victim;
    struct link heads[LONGEST_LISTED]; /* by length, less one */
};

ALWAYS_INLINE void run_lists_add(struct run_lists *lists, struct run *run) {
    size_t index = (size_t)run->pages - 1;
    struct link *head = &lists->heads[index], *behind = head->next ? head->next : head;
    settle_in_register(behind);
    run->link.next = head->next;
    head->next = behind->previous = &run->link;
    lists->occupied |= (uint64_t)1 << index;
    add_relaxed(&lists->pages, index + 1);
}

ALWAYS_INLINE struct run *run_lists_pop_newest(struct run_lists *lists, size_t index) {
    struct link *newest = lists->heads[index].next;
    lists->heads[index].next = newest->next;
    lists->occupied ^= (uint64_t)!newest->next << index;
    subtract_relaxed(&lists->pages, index + 1);
    return (struct run *)newest;
}

static inline struct run *run_lists_pop_oldest(struct run_lists *lists, size_t index) {
    struct link *head = &lists->heads[index], *oldest = head->previous;
    if (oldest == head->next) return run_lists_pop_newest(lists, index);
    head->previous = oldest->previous;
    head->previous->next = NULL;
    subtract_relaxed(&lists->pages, index + 1);
    return (struct run *)oldest;
}

/* The shortest run of at least `pages`, and at most `slack` more; or NULL. */
ALWAYS_INLINE struct run *run_lists_take(struct run_lists *lists, size_t pages, size_t slack) {
    uint64_t fitting = lists->occupied & bit_range(0, slack + 1) << (pages - 1);
    if (!fitting) return NULL;
    struct run *run = run_lists_pop_newest(lists, lowest_bit(fitting));
    assume(run);
    return run;
}

/* Moves the oldest run of each length in turn to `evicted`, until at most `kept` pages are left.
 * It clears their tags, and returns how many runs that was. */
static inline size_t run_lists_evict(struct run_lists *lists, size_t kept, struct list *evicted) {
    size_t count = 0;
    for (; load_relaxed(&lists->pages) > kept; count++) {
        uint64_t ahead = lists->occupied & UINT64_MAX << lists->next_victim;
        unsigned index = lowest_bit(ahead ? ahead : lists->occupied);
        struct run *run = run_lists_pop_oldest(lists, index);
        page_mark(run_first(run), run, TAG_NONE);
        list_push_back(evicted, &run->link);
        lists->next_victim = (index + 1) % LONGEST_LISTED;
    }
    return count;
}

#endif
