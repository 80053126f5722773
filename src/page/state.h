/* What the two halves of the page cache share: page.c hands pages out, purge.c gives them back. */
#ifndef TARN_PAGE_STATE_H
#define TARN_PAGE_STATE_H

#include "page/page.h"

/* Counts are in pages, and written under `lock`. */
extern INTERNAL struct page_state {
    struct lock purge_lock; /* held by the thread that has free runs out for purging */
    _Alignas(CACHE_LINE) struct lock lock;
    _Atomic size_t taken, resident, limit;
} page_state;

/* Called under the lock when pages are handed out, `fresh` of which were not resident. */
void stock_note_taken(size_t fresh);

/* Called under the lock when pages come back. If it returns true, call stock_purge_surplus after
 * releasing the lock. */
bool stock_note_released(size_t pages);
void stock_purge_surplus(void);

/* The same after pages were handed out: the heap is larger than ever, although it has a large stock
 * of pieces that were of no use. */
bool stock_raises_peak(void);

#endif
