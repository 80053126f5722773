/* Whether large blocks deserve huge pages. Stacks, buffers and hash tables are often hardly
 * touched, and a huge page makes all of them resident.
 *
 * So a few MiB of such blocks get small pages, and the process's page faults show whether they were
 * used. If so, a much larger amount gets huge pages before the next such probe.
 *
 * The caller holds the page cache's lock. */
#ifndef TARN_PAGE_DENSITY_H
#define TARN_PAGE_DENSITY_H

#include "page/run.h"

/* How many pages at the start of a block should be small. `resident` is the size of the heap. */
size_t density_small_pages(size_t pages, size_t resident);

/* Counts pages that became resident for a large block, and how many of them are small. */
void density_note_fresh(size_t pages, size_t small_pages);

#endif
