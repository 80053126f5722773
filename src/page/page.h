/* The page cache: hands out runs of pages, takes them back, and gives the surplus to the system.
 * It has one lock for the process, which shards' caches keep out of the common paths. */
#ifndef TARN_PAGE_PAGE_H
#define TARN_PAGE_PAGE_H

#include "meta/page_map.h"
#include "sync/lock.h"

enum page_flags {
    PAGE_WARM_ONLY = 1, /* fail rather than make the heap larger */
    PAGE_SPARSE = 2,    /* little of the run may ever be touched: no huge pages */
    PAGE_ZEROED = 4,    /* with PAGE_SPARSE by purging, and otherwise by clearing */
    PAGE_ONE_BLOCK = 8, /* the program decides how much of it to touch; see density.h */
    PAGE_FRUGAL = 16,   /* the run may use a huge page, but does not ask for a new one */
};

/* A run without tags, or NULL if the system or the limit refuses. `alignment` is in pages. Neither
 * it nor `pages` is above RUN_MOST_BYTES. */
struct run *page_take(size_t pages, size_t alignment, unsigned flags);

/* Adds up to `count` runs to the list, if they are resident already. */
void page_take_warm(size_t pages, size_t count, struct list *runs);

/* Makes these bytes zero. Of a long stretch it only reads the parts that are zero already, so that
 * what the program never touched stays out of memory. */
void page_clear(char *start, size_t size);

/* Takes back a run without tags. This may purge, so it is best called with no lock held. */
void page_release(struct run *run);

/* The same for each run of the list, which it empties. */
void page_release_all(struct list *runs);

/* Changes a run's length in place, if the pages after it can be had. Pages that it loses must have
 * no tags. */
bool page_resize(struct run *run, size_t pages);

/* Moves the first `bytes` of one large run to another, with little more than one of them resident
 * at any time, and releases the first. */
void page_move(struct run *from, struct run *to, size_t bytes);

/* Purges the whole OS pages in this part of a taken run. Returns how many bytes that was. */
size_t page_hollow(char *start, size_t size);

/* As page_release, for a run that was hollowed: it purges the rest, so that nobody takes it for
 * warm. */
void page_release_hollow(struct run *run);

/* Counts all of a hollowed run as resident again. */
void page_refill(struct run *run);

/* Purges every free page, and returns how many bytes were resident. */
size_t page_trim(void);

/* Unmaps every free frame, for when address space has run out. */
void page_unmap_free(void);

/* Purges the free pages that nobody has needed since the last call, `periods` ago. */
void page_decay(unsigned periods);

/* The most bytes that may be taken at once, or 0 for no limit. Returns the one before. */
size_t page_set_limit(size_t bytes);

/* In pages. These are read without the lock, so they need not agree with each other. */
struct page_counts {
    size_t taken;
    size_t resident; /* taken or free */
    size_t stock;    /* free and resident */
    size_t limit;
};
struct page_counts page_counts(void);
size_t page_stock(void);
size_t page_limit(void);

/* How many pages have been made resident, ever. It wraps. */
extern INTERNAL _Atomic size_t page_growth;

/* Visits every run in address order. The caller holds every lock. */
void page_each_run(void (*visit)(struct run *, void *context), void *context);

void page_each_lock(void (*action)(struct lock *));

#endif
