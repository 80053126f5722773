/* The blocks of a private heap that have a run each. The last one freed is kept for the next
 * request, unless it is long. */
#ifndef TARN_HEAP_LARGE_H
#define TARN_HEAP_LARGE_H

#include "heap/private.h"

/* No lock is held. A failure to allocate is left for the caller to count. */
void *private_allocate_large(struct tarn_heap *heap, size_t size, size_t alignment, bool zeroed);
void *private_resize_large(struct tarn_heap *heap, struct run *run, size_t size);
void private_free_large(struct tarn_heap *heap, struct run *run);

/* Keeps `run`, which may be NULL, and moves the one before it to `retired`. The lock is held. */
void private_replace_idle_large(struct tarn_heap *heap, struct run *run, struct list *retired);

#endif
