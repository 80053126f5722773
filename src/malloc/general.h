/* The general allocator, below any mode. It works through the thread's own cache, whatever the
 * fast path sees. The engine has started, no block is null, and failure sets errno. */
#ifndef TARN_MALLOC_GENERAL_H
#define TARN_MALLOC_GENERAL_H

#include "base/compiler.h"

/* From the process's heap, even if the thread uses a private one. `alignment` is a power of two. */
void *general_allocate(size_t size, size_t alignment, bool zeroed);

/* From a private heap, or from the process's if that is NULL. */
struct tarn_heap;
void *general_allocate_in(struct tarn_heap *heap, size_t size, size_t alignment, bool zeroed);

/* These take blocks of private heaps too, and stop the program on what is no block. */
void general_free(void *block);
void *general_resize(void *block, size_t size);
size_t general_usable_size(const void *block);

#endif
