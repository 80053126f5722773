/* One bit for each mapped page: set when it is handed out, and cleared when it is purged. A free
 * page whose bit is clear costs no memory and reads as zero.
 *
 * The caller holds the page cache's lock. */
#ifndef TARN_PAGE_RESIDENT_H
#define TARN_PAGE_RESIDENT_H

#include "meta/run.h"

size_t resident_count(size_t first, size_t end);

/* Both return how many bits they changed. */
size_t resident_set(size_t first, size_t end);
size_t resident_clear(size_t first, size_t end);

/* The first resident page of the range, or `end`. */
size_t resident_first(size_t first, size_t end);

/* The smallest range that holds all the resident pages of this one. It may be empty. */
struct page_range resident_hull(size_t first, size_t end);

#endif
