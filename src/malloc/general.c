#include "malloc/general.h"

#include "base/failure.h"
#include "central/central.h"
#include "central/sites.h"
#include "malloc/thread.h"
#include "page/clear.h"
#include "page/density.h"
#include "page/page.h"

void general_count_slack(const struct large *large, size_t sign) {
    size_t change = sign * large_slack(large);
    if (self.cache == &no_tcache)
        atomic_fetch_add_explicit(&no_tcache.large_slack, change, memory_order_relaxed);
    else
        add_relaxed(&self.cache->large_slack, change);
}

/* Allocating */

static void *take_small(unsigned shard, size_t size_class) {
    bool sited = atomic_load_explicit(&site_table, memory_order_acquire);
    size_t bin = sited && self.site ? site_bin(size_class, self.site % SITE_SLOTS) : size_class;
    struct tcache *cache = thread_enter_cache();
    void *block = NULL;
    if (!cache) {
        if (central_take(shard, bin, &block, 1)) *mark_of(block) = 0;
        thread_tick();
        return block;
    }
    bool missed = stack_is_empty(&cache->stacks[bin]);
    if (missed) bin = sites_note_miss(cache->shard, bin, self.site);
    struct stack *stack = &cache->stacks[bin];
    block = stack_is_empty(stack) ? tcache_refill(cache, bin) : stack_pop(stack);
    asymmetric_leave(&cache->lock);
    if (unlikely(sited && load_relaxed(&cache->plain_below))) thread_choose_path();
    if (missed) thread_tick();
    return block;
}

static void *take_large(unsigned shard, size_t size, size_t alignment, bool zeroed) {
    static THREAD_LOCAL struct stagger without_cache;
    struct stagger *stagger = self.cache == &no_tcache ? &without_cache : &self.cache->stagger;
    bool staggered = alignment <= CACHE_LINE;
    size_t slack = staggered ? stagger_slack(stagger, size) : 0;
    struct tcache *cache = staggered ? thread_enter_cache() : NULL;
    char *block = cache ? general_take_cached_large(cache, size, zeroed) : NULL;
    if (cache && !block) large_cache_note_miss(cache, pages_for(size + slack));
    if (cache) asymmetric_leave(&cache->lock);
    if (block && zeroed) page_clear(block, large_usable_size(size));
    if (block) return block;

    uintptr_t source = self.site + CLASS_COUNT;
    thread_tick();
    struct large *large = large_take(shard, size + slack, alignment, zeroed, source);
    if (!large) return NULL;
    block = staggered ? large_place(large, size, slack, stagger) : large->run.start;
    if (large->run.state != RUN_DIRTY && (size < TRUSTED_BLOCK || zeroed)) {
        density_note(source, &large->run, block, size);
        density_follow(source, &large->run, block, zeroed);
    }
    page_mark(run_first(&large->run), &large->run, TAG_LARGE);
    general_count_slack(large, 1);
    return block;
}

void *general_allocate(size_t size, size_t alignment, bool zeroed) {
    if (unlikely(size > RUN_MOST_BYTES || alignment > RUN_MOST_BYTES)) return out_of_memory();
    size_t size_class = class_of_aligned(size, alignment);
    unsigned shard = thread_shard(), attempt = 0;
    void *block;
    while (!(block = size_class ? take_small(shard, size_class)
                                : take_large(shard, size, alignment, zeroed)))
        if (!maintenance_make_room(size_class ? classes.size[size_class] : size, attempt++))
            return out_of_memory();
    return zeroed && size_class ? block_clear(block, size) : block;
}

void *general_allocate_in(struct tarn_heap *heap, size_t size, size_t alignment, bool zeroed) {
    return heap ? private_allocate(heap, size, alignment, zeroed)
                : general_allocate(size, alignment, zeroed);
}

/* Freeing */

struct large *general_large_of(const void *block, unsigned tag) {
    if (tag != TAG_LARGE) misuse_unknown_block(block);
    struct large *large = (struct large *)page_run(page_of(block));
    if (large_is_cached(&large->run)) misuse_double_free(block);
    if (block != large_block(large)) misuse_interior_pointer(block);
    return large;
}

/* A survivor has no label, and goes straight home. */
static void free_small(void *block, unsigned tag) {
    if (unlikely((uintptr_t)block % BLOCK_ALIGNMENT)) misuse_interior_pointer(block);
    unsigned label = tag == TAG_CHECKED ? central_inspect(block).label : tag;
    if (unlikely(block_is_marked(block))) misuse_double_free(block);
    struct tcache *cache = label ? thread_enter_cache() : NULL;
    if (cache) {
        size_t stack = tcache_stack_for(cache, label);
        bool hit = stack_push(&cache->stacks[stack], block);
        if (!hit) tcache_overflow(cache, stack, block);
        asymmetric_leave(&cache->lock);
        if (hit) return;
    } else {
        block_mark(block);
        central_return(&block, 1);
    }
    thread_tick_after_free(0);
}

static void free_large(struct large *large) {
    size_t size = run_bytes(&large->run);
    general_count_slack(large, SIZE_MAX);
    density_note_free(&large->run);
    struct tcache *cache = thread_enter_cache();
    bool cached =
        cache && (large_cache_put(&cache->large, large) || large_cache_overflow(cache, large));
    if (cache) asymmetric_leave(&cache->lock);
    if (!cached) {
        page_mark(run_first(&large->run), &large->run, TAG_NONE);
        page_release(&large->run);
    }
    thread_tick_after_free(size);
}

void general_free(void *block) {
    unsigned tag = (unsigned)address_tag(block);
    if (tag_is_small(tag))
        free_small(block, tag);
    else if (tag_is_private(tag))
        private_free(block, tag);
    else if (unlikely(!tag) && guarded_owns(block))
        guarded_free(block);
    else
        free_large(general_large_of(block, tag));
}

size_t general_usable_size(const void *block) {
    unsigned tag = (unsigned)address_tag(block);
    if (tag_names_bin(tag)) {
        /* If its span has been cut again since, the tag is still the right one for the block. */
        return classes.size[class_of_tag(tag)];
    }
    if (tag == TAG_CHECKED) return central_inspect(block).size;
    if (unlikely(!tag) && guarded_owns(block)) return guarded_usable_size(block);
    return tag_is_private(tag) ? private_usable_size(block) : general_large_of(block, tag)->size;
}
