/* What every entry point is made of: malloc and its family, the tarn_ functions, new and delete.
 * A hit in the thread's cache takes no lock, no atomic instruction and no stack frame. Everything
 * else is one tail call away.
 *
 * The inline functions take the call site from the function that they are inlined into. */
#ifndef TARN_MALLOC_ENTRY_H
#define TARN_MALLOC_ENTRY_H

#include "central/sites.h"
#include "malloc/mode.h"
#include "malloc/thread.h"
#include "page/clear.h"

/* `flags` are call_flags, and `alignment` is a power of two. */
void *entry_allocate_slow(size_t size, size_t alignment, unsigned flags, uintptr_t site);
void entry_free_slow(void *block, size_t size, unsigned flags, size_t tag);
void *entry_resize_block(void *block, size_t size, uintptr_t site);

/* Leaves the cache, with a block of this bin or with NULL. */
ALWAYS_INLINE void *entry_pop_and_leave(struct tcache *cache, size_t bin, size_t size) {
    struct stack *stack = &cache->stacks[bin];
    void *block = NULL;
    if (likely(!stack_is_empty(stack)) && likely((cache->countdown -= countdown_cost(size)) >= 0))
        block = stack_pop(stack);
    asymmetric_leave(&cache->lock);
    return block;
}

/* A block from the cache, or NULL. `size` is of no account unless it passes a gate. */
ALWAYS_INLINE void *entry_try_class(size_t size, size_t alignment) {
    struct tcache *cache = self.cache;
    asymmetric_announce(&cache->lock);
    if (likely(size < load_quickly(size_t, &cache->plain_below))) {
        assume(size <= SMALL_MOST);
        return entry_pop_and_leave(cache, class_of_aligned(size, alignment), size);
    }
    if (likely(size < load_quickly(size_t, &cache->sited_below))) {
        assume(size <= SMALL_MOST);
        size_t bin = site_bin(class_of_aligned(size, alignment), site_slot());
        return entry_pop_and_leave(cache, bin, size);
    }
    asymmetric_leave(&cache->lock);
    return NULL;
}

ALWAYS_INLINE void *entry_allocate_aligned(size_t size, size_t alignment, unsigned flags) {
    void *block = entry_try_class(size, alignment);
    return likely(block) ? block : entry_allocate_slow(size, alignment, flags, site_here());
}

ALWAYS_INLINE void *entry_allocate(size_t size) {
    return entry_allocate_aligned(size, 1, BY_MALLOC);
}

/* With the shard taken out of the tag, one comparison says "small, and of this thread's shard". A
 * page without a tag, as that of NULL, passes it only through a shut gate, and then leads to bin 0,
 * whose stack is always full. */
ALWAYS_INLINE bool entry_try_free(void *block, size_t tag) {
    struct tcache *cache = self.cache;
    asymmetric_announce(&cache->lock);
    size_t bin = tag ^ load_quickly(size_t, &cache->tag);
    bool done = likely(bin < BIN_COUNT) && likely((uintptr_t)block % BLOCK_ALIGNMENT == 0) &&
                likely(stack_push(&cache->stacks[bin], block));
    asymmetric_leave(&cache->lock);
    return done;
}

ALWAYS_INLINE void entry_free(void *block, size_t size, unsigned flags) {
    size_t tag = address_tag(block);
    if (unlikely(!entry_try_free(block, tag))) entry_free_slow(block, size, flags, tag);
}

/* As glibc's calloc, realloc and malloc_usable_size. */

ALWAYS_INLINE void *entry_allocate_zeroed(size_t count, size_t size) {
    if (__builtin_mul_overflow(count, size, &size)) size = SIZE_MAX;
    void *block = entry_try_class(size, 1);
    return likely(block) ? block_clear(block, size)
                         : entry_allocate_slow(size, 1, CALL_ZEROED, site_here());
}

ALWAYS_INLINE void *entry_resize(void *block, size_t size) {
    return block ? entry_resize_block(block, size, site_here()) : entry_allocate(size);
}

size_t entry_usable_size(const void *block);

#endif
