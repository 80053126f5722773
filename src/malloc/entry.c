/* The second tier of the entry points: the calls that are common but no hit, such as those for
 * large blocks and for other shards' blocks. They too get by without a stack frame. */
#include "malloc/entry.h"

#include "central/central.h"
#include "malloc/general.h"

const struct mode *malloc_mode;

static NOINLINE void *allocate(size_t size, size_t alignment, unsigned flags, uintptr_t site) {
    engine_ensure_started();
    bool sampled = thread_count(size);
    background_note_allocation(size);
    void *block = unlikely(self.until_guard < 0) ? guarded_allocate(size, alignment, flags) : NULL;
    if (unlikely(block)) return block;
    if (unlikely(malloc_mode)) return malloc_mode->allocate(size, alignment, flags);
    self.site = site;
    block = general_allocate_in(self.heap, size, alignment, flags & CALL_ZEROED);
    self.site = 0;
    if (unlikely(load_relaxed(&sampler)) && (sampled || size > SMALL_MOST))
        atomic_load(&sampler)->consider(block, size);
    return block;
}

/* An open gate for `free` says that the cache is open, and that no mode is set. */
ALWAYS_INLINE bool enter_directly(struct tcache *cache) {
    asymmetric_announce(&cache->lock);
    return load_relaxed(&cache->tag);
}

void *entry_allocate_slow(size_t size, size_t alignment, unsigned flags, uintptr_t site) {
    bool plain = alignment <= BLOCK_ALIGNMENT && !(flags & CALL_ZEROED) && !load_relaxed(&sampler);
    struct tcache *cache = self.cache; /* that of no thread has a countdown of 0 */
    if (!plain || cache->countdown < countdown_cost(0))
        return allocate(size, alignment, flags, site);
    if (self.heap) {
        if (malloc_mode) return allocate(size, alignment, flags, site);
        cache->countdown -= countdown_cost(0);
        return private_allocate(self.heap, size, 1, false);
    }
    void *block = NULL;
    if (enter_directly(cache) && size > SMALL_MOST && !class_of_aligned(size, 1))
        block = general_take_cached_large(cache, size, false);
    asymmetric_leave(&cache->lock);
    if (!block) return allocate(size, alignment, flags, site);
    cache->countdown -= countdown_cost(0);
    return block;
}

static NOINLINE void release(void *block, size_t size, unsigned flags) {
    engine_ensure_started();
    if (unlikely(malloc_mode)) {
        malloc_mode->release(block, size, flags);
        return;
    }
    if (unlikely(load_relaxed(&sampler))) atomic_load(&sampler)->forget(block);
    general_free(block);
}

ALWAYS_INLINE bool try_free_large(struct tcache *cache, void *block) {
    struct large *large = (struct large *)page_run(page_of(block));
    size_t slack = large_slack(large);
    if (large_block(large) != block || large_is_cached(&large->run) ||
        !large_cache_put(&cache->large, large))
        return false;
    subtract_relaxed(&cache->large_slack, slack);
    return true;
}

/* `label` is that of the block's span. */
ALWAYS_INLINE void free_small(void *block, size_t size, unsigned flags, unsigned label) {
    struct tcache *cache = self.cache;
    bool done = enter_directly(cache) && (uintptr_t)block % BLOCK_ALIGNMENT == 0 &&
                stack_push(&cache->stacks[tcache_stack_for(cache, label)], block);
    asymmetric_leave(&cache->lock);
    if (unlikely(!done)) release(block, size, flags);
}

static NOINLINE void free_checked(void *block, size_t size, unsigned flags) {
    unsigned label = central_plain_label(block);
    likely(label) ? free_small(block, size, flags, label) : release(block, size, flags);
}

static NOINLINE void free_large(void *block, size_t size, unsigned flags) {
    struct tcache *cache = self.cache;
    bool done = enter_directly(cache) && try_free_large(cache, block);
    asymmetric_leave(&cache->lock);
    if (unlikely(!done)) release(block, size, flags);
}

/* The sampler follows no block on a page whose tag names a bin. No page has a private tag while a
 * mode is set. */
void entry_free_slow(void *block, size_t size, unsigned flags, size_t tag) {
    if (likely(tag_names_bin((unsigned)tag)))
        free_small(block, size, flags, (unsigned)tag);
    else if (!block)
        return;
    else if (unlikely(load_relaxed(&sampler)))
        release(block, size, flags);
    else if (tag == TAG_LARGE)
        free_large(block, size, flags);
    else if (tag == TAG_CHECKED)
        free_checked(block, size, flags);
    else
        tag_is_private((unsigned)tag) ? private_free(block, (unsigned)tag)
                                      : release(block, size, flags);
}

static NOINLINE void *resize(void *block, size_t size) {
    if (!size) {
        /* Unlike free, realloc can afford to stop on any pointer into a block. */
        if (!malloc_mode && tag_names_bin((unsigned)address_tag(block))) central_inspect(block);
        entry_free(block, SIZE_UNKNOWN, BY_MALLOC);
        return NULL;
    }
    engine_ensure_started();
    if (malloc_mode) return malloc_mode->resize(block, BLOCK_ALIGNMENT, size);
    const struct sampler *active = atomic_load(&sampler);
    return active ? active->resize(block, size) : general_resize(block, size);
}

/* The sampler need not see a resize if the old block has no sample, as on a page whose tag names a
 * bin, and the countdown does not end within the new one. */
void *entry_resize_block(void *block, size_t size, uintptr_t site) {
    struct tcache *cache = self.cache;
    self.site = site;
    if (unlikely(!size || !load_relaxed(&cache->tag))) return resize(block, size);
    if (likely(!load_relaxed(&sampler))) return general_resize(block, size);
    unsigned tag = (unsigned)address_tag(block);
    if (size > SMALL_MOST || cache->countdown < countdown_cost(size) || !tag_names_bin(tag))
        return resize(block, size);
    cache->countdown -= countdown_cost(size);
    return general_resize_in_bin(block, size, tag);
}

size_t entry_usable_size(const void *block) {
    if (!block) return 0;
    engine_ensure_started();
    return unlikely(malloc_mode) ? malloc_mode->usable_size(block) : general_usable_size(block);
}
