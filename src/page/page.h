/* The page layer: hands out runs of pages, takes them back, and gives the surplus to the system.
 *
 *     a shard's page heap     runs of under 2 MiB, under that heap's lock
 *        │ whole huge pages
 *     the pool                longer runs, and whole huge pages that no shard is using
 *        │ outside every lock
 *     the system
 *
 * Any of these calls may make a system call, so the caller holds no lock that allocation needs. */
#ifndef TARN_PAGE_PAGE_H
#define TARN_PAGE_PAGE_H

#include "meta/page_map.h"
#include "sync/lock.h"

enum page_flags {
    PAGE_RESIDENT_ONLY = 1, /* fail rather than make the process larger */
    PAGE_LAZY = 2,          /* little of the run may ever be touched, so it gets no new huge page */
    PAGE_ZEROED = 4,
    PAGE_PREFAULT = 8, /* all of the run is about to be touched */
};

enum huge_pages { HUGE_PAGES_AUTOMATIC, HUGE_PAGES_ON, HUGE_PAGES_OFF };
#define RETAIN_AUTOMATIC SIZE_MAX

/* These may change at any time. */
extern INTERNAL struct page_settings {
    _Atomic size_t limit;  /* pages that may be held at once, or 0 */
    _Atomic size_t retain; /* bytes of free memory that stay resident */
    _Atomic enum huge_pages huge_pages;
} page_settings;

void pages_start(unsigned shards);

/* A run without tags, or NULL if the system or the limit refuses. `alignment` is in pages. Neither
 * it nor `pages` is above RUN_MOST_BYTES. */
struct run *page_take(unsigned shard, size_t pages, size_t alignment, unsigned flags);

/* Takes back a run without tags, or each run of a list, which it empties. */
void page_release(struct run *run);
void page_release_all(struct list *runs);

/* As page_release, but purges the run first. */
void page_release_purged(struct run *run);

/* Changes a run's length in place, if the pages after it can be had. Pages that it loses must have
 * no tags. Of `flags`, only PAGE_LAZY counts. */
bool page_resize(struct run *run, size_t pages, unsigned flags);

/* Purges the whole OS pages in this part of a taken run. */
bool page_purge_inside(char *start, size_t size);

/* Such bytes do not count against the limit. These say that some were purged, that some are in use
 * again, and that some have gone with their run. Any lock may be held. */
void page_note_purged_inside(size_t bytes);
void page_note_refilled(size_t bytes);
void page_note_purged_gone(size_t bytes);

/* Whether the limit has room for so many more pages. Any lock may be held. */
bool page_limit_allows(size_t pages);

/* The most bytes that may be held at once, or 0 for no limit. Returns the one before. */
size_t page_set_limit(size_t bytes);

/* In pages. These are read without a lock, so they need not agree with each other. */
struct page_counts {
    size_t taken;
    size_t held;     /* taken, less what has been purged inside */
    size_t dirty;    /* free and resident */
    size_t resident; /* held or dirty */
    size_t limit;
};
struct page_counts page_counts(void);

/* How many pages have been made resident, ever, in steps of about PURGE_STEP. It wraps. */
extern INTERNAL _Atomic size_t page_growth;

/* Visits every run in address order. The caller holds every lock. */
void page_each_run(void (*visit)(struct run *, void *context), void *context);

/* Forgets the requests that other threads had in progress. */
void pages_reset_in_child(void);

void page_each_lock(void (*action)(struct lock *));

/* How often the pool's lock has been taken. */
size_t page_shared_acquisitions(void);

/* Checks every page heap against the page map. Only in the checked build, with every lock held. */
void pages_validate(void);

#endif
