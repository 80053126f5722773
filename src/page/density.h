/* Whether large blocks deserve huge pages. Stacks, buffers and hash tables are often hardly
 * touched, and a huge page makes all of them resident.
 *
 * So a few MiB of such blocks get small pages, and the process's page faults show whether they were
 * used. If so, a much larger amount gets huge pages before the next such probe.
 *
 * The caller holds the page cache's lock. */
#ifndef TARN_PAGE_DENSITY_H
#define TARN_PAGE_DENSITY_H

#include "meta/run.h"

/* How many pages at the start of a block should be small. */
size_t density_small_pages(size_t pages);

/* Counts the small pages that became resident for a large block. */
void density_note_small(size_t pages);

/* Counts any pages that became resident. Those of spans are used densely, and earn large blocks
 * some huge pages without a probe. */
void density_note_growth(size_t pages, bool large_block);

#endif
