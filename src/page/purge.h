/* Giving free pages back to the system, without a thread.
 *
 * Whoever releases pages and finds the dirty ones above their limit purges the surplus. The limit
 * starts small, rises by whatever is needed again soon after being purged, and falls by whatever
 * sits unused for a whole period. So a one-off spike goes back at once, and a repeating one is paid
 * for once. */
#ifndef TARN_PAGE_PURGE_H
#define TARN_PAGE_PURGE_H

#include "page/heap.h"

/* Held while free memory is out of everyone's reach for a system call, so that fork and a trim find
 * none in that state. Allocation only ever tries it. */
extern INTERNAL struct lock purge_lock;

/* Purges what the limits ask for, unless another thread is doing so. */
void purge_surplus(void);

/* Purges the free pages that nobody has needed since the last call, `periods` ago. */
void purge_idle(unsigned periods);

/* Purges every free page, and returns how many bytes were resident. It unmaps free huge pages, and
 * leaves other long runs out of core dumps, as far as the kernel's mappings allow. With `desperate`
 * it unmaps all that it can, for when address space has run out. */
size_t purge_all(bool desperate);

/* How many free pages may stay resident beyond DIRTY_FLOOR, by what has been learnt or was asked
 * for, when `held` are in use. */
size_t purge_retained(size_t held);

/* Whether more has just been purged than is still in use. The program has then dropped most of what
 * it had, and may not call again for long, so nothing is kept for it but what has been learnt. */
bool purge_sees_collapse(size_t held);

/* What the limit learns from: pages that were purged, and pages that are being made resident. */
void purge_note_purged(size_t pages);
void purge_note_needed(size_t pages);

/* For page.c. Each is called with the heap locked. */

/* Takes out the whole huge pages of a free run that a shard can spare, or returns NULL. They go to
 * pool_accept once the heap is unlocked. */
struct run *heap_spare_huge_pages(struct page_heap *heap, struct run *run);
void pool_accept(struct run *run);

/* Adds a run that has just been purged, and unlocks the heap. */
void heap_accept_clean_and_unlock(struct page_heap *heap, struct run *run);

/* Makes the heap's excluded runs clean again. Returns whether it had any. Takes the lock itself. */
bool heap_revive(struct page_heap *heap);

#endif
