/* The second path: how a call gets past the profiler without the detour through its mode, which
 * would slow real programs by 15%.
 *
 * When the fast path has failed on the empty cache, the entry point tries the thread's real one. An
 * allocation may use it until `self.countdown` runs out, and a free if no block near it is marked.
 * The profiler sets both, and opens the path by setting `self.marks`. A hit never gets here, and a
 * miss without the profiler pays for one test. */
#ifndef TARN_MALLOC_MARKS_H
#define TARN_MALLOC_MARKS_H

#include "malloc/thread.h"

/* What an allocation takes off the countdown beyond its size. */
enum { COUNTDOWN_SURCHARGE = 256 };

/* There is a bit for each place that a block can have in 4 GiB. Higher addresses wrap. */
#define MARK_BYTES (UINT32_MAX / (8 * BLOCK_ALIGNMENT) + 1)

ALWAYS_INLINE size_t mark_byte(const void *block) {
    return (uint32_t)(uintptr_t)block / (8 * BLOCK_ALIGNMENT);
}

ALWAYS_INLINE void *second_path_allocate(size_t size, size_t size_class) {
    if (!self.marks) return NULL;
    settle_in_register(size_class); /* or gcc prepares this path in the hit */
    ptrdiff_t left = self.countdown - (ptrdiff_t)(size + COUNTDOWN_SURCHARGE);
    void *block = likely(left >= 0) ? cache_pop(self.cache, size_class) : NULL;
    if (likely(block)) self.countdown = left;
    return block;
}

ALWAYS_INLINE bool second_path_free(void *block, size_t tag) {
    if (!self.marks) return false;
    struct cache *cache = self.cache;
    size_t size_class = tag ^ cache->shard_tag;
    if (unlikely(size_class >= CLASS_COUNT)) return false;
    if (unlikely((uintptr_t)block % BLOCK_ALIGNMENT)) return false;
    if (unlikely(load_quickly(uint8_t, &self.marks[mark_byte(block)]))) return false;
    return cache_push(cache, size_class, block);
}

#endif
