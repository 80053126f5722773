/* The heap's address space, and what the kernel has been told about each 2 MiB of it.
 *
 * The heap grows upwards from an open stretch of addresses, so that it stays one mapping in which
 * runs can merge. Nothing is reserved ahead, and nothing depends on getting those addresses.
 *
 * A huge page with advice to be huge is resident whole or not at all. The advice is withdrawn
 * before part of one is purged, or the kernel would fill it in again.
 *
 * There is no lock. Whoever calls these holds the pages in question, so that nobody else can reach
 * them, and holds no lock that allocation needs unless the function says that it may. */
#ifndef TARN_PAGE_HUGE_H
#define TARN_PAGE_HUGE_H

#include "meta/page_map.h"

enum huge_flags {
    HUGE_MAPPED = 1,
    HUGE_ADVISED = 2,
    HUGE_BACKED = 4, /* it has had the advice since it was last purged or split */
    HUGE_SEAM = 8,   /* one of the kernel's mappings ends where it starts */
};

static inline unsigned huge_flags(size_t page) {
    if (!page_has_leaf(page)) return 0;
    return load_relaxed(&page_leaf(page)->huge_pages[page % LEAF_PAGES / HUGE_PAGE_PAGES]);
}

static inline bool page_is_mapped(size_t page) { return huge_flags(page) & HUGE_MAPPED; }

/* Maps whole huge pages that hold at least `pages`, anywhere or from the page `first` on. The
 * result is empty on failure. */
struct page_range huge_map(size_t pages);
struct page_range huge_map_at(size_t first, size_t pages);

/* Makes pages count as part of the heap, or no longer. The caller holds the pool's lock, so that a
 * walk of the heap finds a run for every page that counts. */
void huge_publish(struct page_range range, bool mapped);

/* For pages that no longer count. On failure they stay mapped. */
bool huge_unmap(struct page_range range);

/* Whether the system has huge pages of our size. */
bool huge_pages_exist(void);

/* Readies clean pages for use. With `huge`, the whole huge pages among them get the advice if the
 * kernel's mappings allow, and the result says whether they did. The others lose it. */
bool huge_prepare(struct page_range range, bool huge);

/* Purges the whole OS pages in this range, at once or lazily, so that the system really has them.
 * Only after success at once do they read as zero. */
bool huge_purge(char *start, size_t size, bool lazily);

/* Moves whole huge pages by remapping, as os_move. */
bool huge_move(char *from, char *to, size_t size);

/* Whether more of the kernel's mappings may be caused, and the count of those that the flags do not
 * show. Any lock may be held. */
bool huge_seams_allow(size_t more);
void huge_count_seams(ptrdiff_t change);

/* How many there are, of both kinds. */
size_t huge_seams(void);

/* The first mapped page from `page` on, or 0. */
size_t huge_next_mapped(size_t page);

size_t huge_mapped_pages(void);

void huge_reset_in_child(void);

#endif
