/* Whether blocks of more than an OS page deserve huge pages. Stacks, buffers and hash tables are
 * often hardly touched, and a huge page makes all of them resident.
 *
 * Blocks from one source, such as a call site, tend to be used alike. So when a source asks again,
 * a few words are read from the last block that it got all zero. If most have been written, its
 * next blocks may have huge pages. The kernel does the reading, since the block may be live and
 * hold a guard page, or be unmapped by now. */
#ifndef TARN_PAGE_DENSITY_H
#define TARN_PAGE_DENSITY_H

#include "meta/run.h"

/* PAGE_LAZY or 0, for the next block of a source, which is any number. No lock is held. */
unsigned density_flags(uintptr_t source);

/* Says that the source has got a run, which starts with a block of `size` bytes at `block`. */
void density_note(uintptr_t source, const struct run *run, const char *block, size_t size);

#endif
