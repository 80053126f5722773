/* Frames: the heap's address space, and where it has huge pages.
 *
 * The heap grows upwards from an open stretch of addresses, so that it stays one mapping in which
 * any two runs can merge. Nothing is reserved ahead, and nothing depends on getting those
 * addresses.
 *
 * A frame with huge-page advice is resident whole or not at all. The advice is withdrawn before
 * part of one is purged, or the kernel would fill it in again.
 *
 * The caller holds the page cache's lock. */
#ifndef TARN_PAGE_FRAME_H
#define TARN_PAGE_FRAME_H

#include "meta/page_map.h"

enum frame_state { FRAME_UNMAPPED, FRAME_SMALL_PAGES, FRAME_HUGE_PAGE };

static inline enum frame_state frame_state(size_t page) {
    return page_has_leaf(page) ? page_leaf(page)->frames[page % LEAF_PAGES / HUGE_PAGE_PAGES]
                               : FRAME_UNMAPPED;
}

/* Maps at least `pages` more, anywhere or from the page `first` on. Returns the free run that they
 * are part of, or NULL. Needs free_runs_reserve. */
struct run *frames_map(size_t pages);
struct run *frames_map_at(size_t first, size_t pages);

/* Unmaps the whole frames among these pages of a free run. Returns the resident pages that went. */
size_t frames_unmap(struct run *run, size_t first, size_t end);

/* Whether frames_prefer_huge would have any effect. */
bool frames_can_be_huge(void);

/* Asks for huge pages in the frames that are about to be entered, as pages of this free run are
 * handed out. */
void frames_prefer_huge(const struct run *run, size_t first, size_t end);

/* Withdraws the advice from every frame that these pages touch. */
void frames_forbid_huge(size_t first, size_t end);

/* The first mapped page from `page` on, or 0. */
size_t frames_next_mapped(size_t page);

size_t frames_mapped_pages(void);

#endif
