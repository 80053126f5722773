/* The general allocator, below any mode and the sampler. It works through the thread's own cache,
 * whatever its gates say. The engine has started, no block is null, and failure sets errno. */
#ifndef TARN_MALLOC_GENERAL_H
#define TARN_MALLOC_GENERAL_H

#include "tcache/tcache.h"

/* From the process's heap, even if the thread uses a private one. `alignment` is a power of two. */
void *general_allocate(size_t size, size_t alignment, bool zeroed);

/* From a private heap, or from the process's if that is NULL. */
struct tarn_heap;
void *general_allocate_in(struct tarn_heap *heap, size_t size, size_t alignment, bool zeroed);

/* These take blocks of private heaps too, and stop the program on what is no live block. */
void general_free(void *block);
void *general_resize(void *block, size_t size);
void *general_resize_in_bin(void *block, size_t size, unsigned tag); /* which its tag names */
size_t general_usable_size(const void *block);

/* Whether a block with so much room should move when it shrinks to `size`: see resize.c. */
static inline bool general_is_worth_shrinking(size_t room, size_t size) {
    return size + BLOCK_ALIGNMENT <= room - room / 4 + room / 32;
}

/* The record of a block whose page has this tag, which is not that of a span. */
struct large *general_large_of(const void *block, unsigned tag);

/* Says that a large block has become live, or with SIZE_MAX as `sign` that it no longer is. */
void general_count_slack(const struct large *large, size_t sign);

/* A block from the large cache, which the caller is inside; or NULL. That cache is small, so to hit
 * often it hands out runs up to half as long again. */
ALWAYS_INLINE void *general_take_cached_large(struct tcache *cache, size_t size, bool zeroed) {
    size_t slack = stagger_slack(&cache->stagger, size), pages = pages_for(size + slack);
    if (size - 1 >= LARGE_CACHE_MOST_BLOCK - slack) return NULL;
    struct large *large = large_cache_take(&cache->large, pages, zeroed ? 0 : pages / 2);
    if (!large) return NULL;
    char *block = large_place(large, size, slack, &cache->stagger);
    add_relaxed(&cache->large_slack, large_slack(large));
    return block;
}

#endif
