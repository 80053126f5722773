#include "malloc/entry.h"

#include "heap/private_front.h"
#include "malloc/general.h"
#include "tcache/shelf.h"

#include <string.h>

const struct mode *malloc_mode;
_Atomic bool engine_started;

static NOINLINE void *allocate(size_t size, size_t alignment, unsigned flags) {
    engine_ensure_started();
    if (unlikely(malloc_mode)) return malloc_mode->allocate(size, alignment, flags);
    return general_allocate_in(self.heap, size, alignment, flags & CALL_ZEROED);
}

static NOINLINE void *allocate_large(size_t size, size_t alignment, unsigned flags) {
    struct large *large = shelf_take(self.source, size, false);
    return large ? large->run.start : allocate(size, alignment, flags);
}

void *entry_allocate_slow(size_t size, size_t alignment, unsigned flags) {
    bool plain = alignment <= BLOCK_ALIGNMENT && !(flags & CALL_ZEROED);
    if (plain && size > SMALL_MOST) return allocate_large(size, alignment, flags);
    void *block = self.heap && plain ? private_try_allocate(self.heap, size) : NULL;
    return block ? block : allocate(size, alignment, flags);
}

static NOINLINE void release(void *block, size_t size, unsigned flags) {
    engine_ensure_started();
    if (unlikely(malloc_mode))
        malloc_mode->release(block, size, flags);
    else
        general_free(block);
}

static NOINLINE void release_large(void *block, size_t size, unsigned flags) {
    struct run *run = page_run(page_of(block));
    if (run->start != block || large_is_shelved(run) || !shelf_put(self.fast, run))
        release(block, size, flags);
}

/* Blocks of other shards and of private heaps are common enough to get by without a frame. */
void entry_free_slow(void *block, size_t size, unsigned flags) {
    unsigned tag = (unsigned)address_tag(block);
    if (tag == TAG_LARGE) {
        release_large(block, size, flags);
        return;
    }
    size_t size_class = class_of_tag(tag);
    struct cache *cache = self.fast;
    bool done = size_class ? (uintptr_t)block % BLOCK_ALIGNMENT == 0 &&
                                 cache_push(cache, cache_stack_for(cache, tag, size_class), block)
                           : private_try_free(block, tag) || !block;
    if (!done) release(block, size, flags);
}

void *entry_allocate_zeroed(size_t count, size_t size) {
    if (__builtin_mul_overflow(count, size, &size)) size = SIZE_MAX;
    void *block = entry_try_allocate(size);
    return likely(block) ? memset(block, 0, size) : entry_allocate_slow(size, 1, CALL_ZEROED);
}

static NOINLINE void *resize(void *block, size_t size) {
    if (!size) {
        entry_free(block, SIZE_UNKNOWN, BY_MALLOC);
        return NULL;
    }
    engine_ensure_started();
    return malloc_mode ? malloc_mode->resize(block, size) : general_resize(block, size);
}

/* A thread that sees its cache is in no mode. */
void *entry_resize(void *block, size_t size) {
    if (!block) return entry_allocate(size);
    return likely(size && self.fast != &empty_cache) ? general_resize(block, size)
                                                     : resize(block, size);
}

size_t entry_usable_size(const void *block) {
    if (!block) return 0;
    engine_ensure_started();
    return unlikely(malloc_mode) ? malloc_mode->usable_size(block) : general_usable_size(block);
}
