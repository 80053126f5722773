/* Whether blocks of more than an OS page deserve huge pages. Stacks, buffers and hash tables are
 * often hardly touched, and a huge page makes all of them resident.
 *
 * Blocks from one source, such as a call site, tend to be used alike. So when a source asks again,
 * a few words are read from the last block that it got all zero. If most have been written, its
 * next blocks may have huge pages. The kernel does the reading, since the block may be live and
 * hold a guard page, or be unmapped by now.
 *
 * A buffer that the program fills with zeroes would look untouched. So a long one from malloc gets
 * two witnesses: words far apart, which the program is seen to have overwritten. */
#ifndef TARN_PAGE_DENSITY_H
#define TARN_PAGE_DENSITY_H

#include "meta/run.h"

/* PAGE_LAZY or PAGE_PREFAULT, for the next block of a source, which is any number. No lock is held.
 * The blocks of `batch` have not reached the program yet, and so are no evidence. */
unsigned density_flags_in_batch(uintptr_t source, void *const *batch, size_t count);

static inline unsigned density_flags(uintptr_t source) {
    return density_flags_in_batch(source, NULL, 0);
}

/* Judges one block that the caller may read, as realloc may, and so tries whole OS pages. */
bool density_finds_dense(const char *block, size_t size);

/* A number that looks random. Which blocks are looked at depends on it, so that a source whose
 * blocks are dense and sparse in turns is seen to have both. */
size_t density_dice(void);

/* Says that the source has got a run, which holds a block of `size` bytes at `block`. */
void density_note(uintptr_t source, const struct run *run, const char *block, size_t size);

/* May follow that for a large block, which is then looked at when it is freed, at the latest. This
 * uses the run's label, which is otherwise 0. */
void density_follow(uintptr_t source, struct run *run, char *block, bool must_be_zero);
void density_note_free(const struct run *run);

#endif
