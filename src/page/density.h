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

/* `resident` is the size of the heap in pages. */
bool density_favours_huge(size_t resident);

/* Counts pages that became resident for a large block. */
void density_note_fresh(size_t pages, bool huge);

#endif
