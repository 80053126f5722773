/* What every entry point is made of: malloc and its family, the tarn_ functions, new and delete.
 * A hit in the thread's cache takes no lock, no atomic instruction and no stack frame. Everything
 * else is one tail call away. */
#ifndef TARN_MALLOC_ENTRY_H
#define TARN_MALLOC_ENTRY_H

#include "malloc/marks.h"
#include "malloc/mode.h"

/* `flags` are call_flags, and `alignment` is a power of two. */
void *entry_allocate_slow(size_t size, size_t alignment, unsigned flags);
void entry_free_slow(void *block, size_t size, unsigned flags);

/* A block from the cache, or NULL. */
ALWAYS_INLINE void *entry_try_allocate(size_t size) {
    if (unlikely(size > SMALL_MOST)) return NULL;
    size_t size_class = class_of(size);
    void *block = cache_pop(self.source, size_class);
    return likely(block) ? block : second_path_allocate(size, size_class);
}

ALWAYS_INLINE void *entry_allocate(size_t size) {
    void *block = entry_try_allocate(size);
    return likely(block) ? block : entry_allocate_slow(size, 1, BY_MALLOC);
}

ALWAYS_INLINE void *entry_allocate_aligned(size_t size, size_t alignment, unsigned flags) {
    void *block = cache_pop(self.source, class_of_aligned(size, alignment));
    return likely(block) ? block : entry_allocate_slow(size, alignment, flags);
}

/* With the shard taken out of the tag, one comparison says "small, and of this thread's shard". A
 * page without a tag, as that of NULL, can pass it only as class 0, whose stack is always full. */
ALWAYS_INLINE bool entry_try_free(void *block) {
    struct cache *cache = self.fast;
    size_t size_class = address_tag(block) ^ cache->shard_tag;
    if (likely(size_class < CLASS_COUNT) && likely((uintptr_t)block % BLOCK_ALIGNMENT == 0) &&
        likely(cache_push(cache, size_class, block)))
        return true;
    return second_path_free(block, size_class); /* the empty cache has taken nothing out */
}

ALWAYS_INLINE void entry_free(void *block, size_t size, unsigned flags) {
    if (unlikely(!entry_try_free(block))) entry_free_slow(block, size, flags);
}

/* As glibc's calloc, realloc and malloc_usable_size. */
void *entry_allocate_zeroed(size_t count, size_t size);
void *entry_resize(void *block, size_t size);
size_t entry_usable_size(const void *block);

#endif
