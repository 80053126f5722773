/* Clearing and moving long runs, so that what the program never touched stays out of memory. */
#ifndef TARN_PAGE_CLEAR_H
#define TARN_PAGE_CLEAR_H

#include "meta/run.h"

/* `size` is not 0. */
bool page_is_zero(const char *start, size_t size);

/* As memset to zero and memcpy. They only read the OS pages that are zero as they are. */
void *page_clear(char *start, size_t size);
void page_copy(char *to, const char *from, size_t size);

/* For a block of any size. Up to two OS pages, there is nothing to be saved. */
ALWAYS_INLINE void *block_clear(void *block, size_t size) {
    return likely(size <= 8 * KIB) ? __builtin_memset(block, 0, size) : page_clear(block, size);
}

/* Moves the first `size` bytes of one run to another, with little more than one of them resident at
 * any time. The first is then to be released as purged. */
void page_move(struct run *from, struct run *to, size_t size);

#endif
