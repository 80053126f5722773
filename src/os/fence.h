/* Pages at which any access faults. Nothing here allocates or changes errno. */
#ifndef TARN_OS_FENCE_H
#define TARN_OS_FENCE_H

#include "base/compiler.h"

/* A guard region is a mark in the page table, and loses the pages' contents. Protection works on
 * any system and on locked memory, but splits the mapping, and a process may have only so many. */
enum fence { FENCE_REGION = 1, FENCE_PROTECTION = 2, FENCE_ANY = FENCE_REGION | FENCE_PROTECTION };

bool os_has_guard_regions(void);

/* Closes the range by the first of these ways that works, and returns which, or 0. */
unsigned os_fence_close(void *start, size_t size, unsigned ways);

/* `ways` are all by which any part of the range was closed. */
bool os_fence_open(void *start, size_t size, unsigned ways);

#endif
