/* The entry points beyond the C library's, on which <tarn/malloc.h> and jemalloc's names are built.
 * They behave as that header says. An alignment is a power of two, and no block is null. */
#ifndef TARN_MALLOC_EXTENDED_H
#define TARN_MALLOC_EXTENDED_H

#include "malloc/entry.h"

/* Knows nothing of guard_sample, whose blocks have no byte to spare. */
size_t entry_good_size_slow(size_t size, size_t alignment);

/* A size that passes either gate has a class, and no mode or private heap is in the way. */
ALWAYS_INLINE size_t entry_good_size(size_t size, size_t alignment) {
    const struct tcache *cache = self.cache;
    if (likely(size < (load_relaxed(&cache->plain_below) | load_relaxed(&cache->sited_below)))) {
        assume(size <= SMALL_MOST);
        size_t size_class = class_of_aligned(size, alignment);
        if (likely(size_class)) return classes.size[size_class];
    }
    return entry_good_size_slow(size, alignment);
}

/* entry_usable_size, with no call for a small block. */
ALWAYS_INLINE size_t entry_usable_size_quickly(const void *block) {
    size_t size_class = class_of_tag((unsigned)address_tag(block));
    return likely(size_class && !malloc_mode) ? classes.size[size_class] : entry_usable_size(block);
}

bool entry_resize_in_place(void *block, size_t size);

/* `size` may be zero only with an alignment that every block has. */
void *entry_resize_aligned(void *block, size_t alignment, size_t size, uintptr_t site);

bool entry_owns(const void *pointer);
void *entry_defragment(void *block);

#endif
