#include "malloc/general.h"

#include "base/failure.h"
#include "central/central.h"
#include "heap/private.h"
#include "malloc/large.h"
#include "malloc/thread.h"
#include "runtime/maintenance.h"
#include "tcache/shelf.h"

#include <string.h>

static void *take_small(unsigned shard, size_t size_class) {
    void *block = cache_pop(self.cache, size_class);
    if (block) return block;
    if (likely(self.cache != &empty_cache)) return cache_refill(self.cache, size_class);
    central_take(shard, size_class, &block, 1);
    return block;
}

static NOINLINE void *allocate_small(size_t size_class) {
    unsigned shard = thread_shard(), attempt = 0;
    thread_tick();
    void *block;
    while (!(block = take_small(shard, size_class)))
        if (!maintenance_make_room(classes.size[size_class], attempt++)) return out_of_memory();
    return block;
}

static void *take_shelved(size_t size, bool zeroed) {
    struct large *large = shelf_take(self.cache, size, zeroed);
    if (!large) return NULL;
    if (zeroed) page_clear(large->run.start, run_bytes(&large->run));
    return large->run.start;
}

static NOINLINE void *allocate_large(size_t size, size_t alignment, bool zeroed) {
    if (size > RUN_MOST_BYTES || alignment > RUN_MOST_BYTES) return out_of_memory();
    unsigned shard = thread_shard(), attempt = 0;
    thread_tick();
    void *block = alignment <= PAGE_BYTES ? take_shelved(size, zeroed) : NULL;
    if (block) return block;
    struct run *run;
    while (!(run = large_take(shard, size, alignment, zeroed)))
        if (!maintenance_make_room(size, attempt++)) return out_of_memory();
    page_mark(run_first(run), run, TAG_LARGE);
    shelf_note_miss(self.cache, run);
    return run->start;
}

void *general_allocate(size_t size, size_t alignment, bool zeroed) {
    size_t size_class = class_of_aligned(size, alignment);
    if (!size_class) return allocate_large(size, alignment, zeroed);
    if (unlikely(self.vigil)) thread_keep_vigil();
    void *block = cache_pop(self.cache, size_class);
    if (!block) block = allocate_small(size_class);
    return block && zeroed ? memset(block, 0, size) : block;
}

void *general_allocate_in(struct tarn_heap *heap, size_t size, size_t alignment, bool zeroed) {
    return heap ? private_allocate(heap, size, alignment, zeroed)
                : general_allocate(size, alignment, zeroed);
}

/* The run of a block whose page has no class. */
static struct run *large_run(const void *block, unsigned tag) {
    if (tag != TAG_LARGE || (uintptr_t)block % PAGE_BYTES) misuse_unknown_block(block);
    struct run *run = page_run(page_of(block));
    if (large_is_shelved(run)) misuse_double_free(block);
    return run;
}

static NOINLINE void free_small_slow(void *block, unsigned tag, size_t size_class) {
    if ((uintptr_t)block % BLOCK_ALIGNMENT) misuse_interior_pointer(block);
    thread_tick();
    if (self.cache == &empty_cache)
        central_return(size_class, &block, 1);
    else
        cache_overflow(self.cache, cache_stack_for(self.cache, tag, size_class), block);
    thread_consider_vigil();
}

ALWAYS_INLINE void free_small(struct cache *cache, void *block, unsigned tag, size_t size_class) {
    bool done = (uintptr_t)block % BLOCK_ALIGNMENT == 0 &&
                cache_push(cache, cache_stack_for(cache, tag, size_class), block);
    if (unlikely(!done)) free_small_slow(block, tag, size_class);
}

static NOINLINE void free_large(void *block, unsigned tag) {
    struct run *run = large_run(block, tag);
    if (!shelf_put(self.cache, run) && !shelf_overflow(self.cache, run)) {
        page_mark(page_of(block), run, TAG_NONE);
        large_release(self.shard, run);
    }
    thread_tick();
    thread_consider_vigil();
}

void general_free(void *block) {
    unsigned tag = (unsigned)address_tag(block);
    size_t size_class = class_of_tag(tag);
    if (size_class)
        free_small(self.cache, block, tag, size_class);
    else if (tag_is_private(tag))
        private_free(block);
    else
        free_large(block, tag);
}

static void *move(void *block, void *target, size_t kept) {
    if (!target) return NULL;
    memcpy(target, block, kept);
    general_free(block);
    return target;
}

static NOINLINE void *grow_slow(void *block, size_t room, size_t size, size_t roomy) {
    void *target = general_allocate(roomy, 1, false);
    if (unlikely(!target) && size < roomy) target = general_allocate(size, 1, false);
    return move(block, target, room);
}

/* A block that grows at all grows by a part of its size, so that small steps cost linear time. */
static NOINLINE void *grow_small(void *block, unsigned tag, size_t size) {
    size_t size_class = tag & TAG_CLASS_MASK, room = classes.size[size_class];
    size_t roomy = max_size(size, room + room / 4);
    struct cache *cache = self.cache;
    void *target = roomy <= SMALL_MOST ? cache_pop(cache, class_of(roomy)) : NULL;
    if (unlikely(!target)) return grow_slow(block, room, size, roomy);
    memcpy(target, block, room);
    free_small(cache, block, tag, size_class);
    return target;
}

/* Shrinking cannot fail: without memory, the block stays. */
static NOINLINE void *shrink_by_moving(void *block, size_t size) {
    int saved = errno;
    void *moved = move(block, general_allocate(size, 1, false), size);
    errno = saved;
    return moved ? moved : block;
}

static NOINLINE void *resize_large(void *block, unsigned tag, size_t size) {
    struct run *run = large_run(block, tag), *resized;
    if (size > RUN_MOST_BYTES) return out_of_memory();
    if (size <= run_bytes(run) / 2 && size <= SMALL_MOST) {
        void *moved = shrink_by_moving(block, size);
        if (moved != block) return moved;
    }
    size_t pages_before = run->pages;
    for (unsigned attempt = 0; !(resized = large_resize(thread_shard(), run, size));)
        if (!maintenance_make_room(size, attempt++)) return out_of_memory();
    shelf_note_resize(self.cache, pages_before, resized->pages);
    return resized->start;
}

void *general_resize(void *block, size_t size) {
    unsigned tag = (unsigned)address_tag(block);
    size_t size_class = class_of_tag(tag), room = classes.size[size_class];
    if (tag_is_private(tag)) return private_resize(block, size);
    if (!size_class) return resize_large(block, tag, size);
    if (size > room) return grow_small(block, tag, size);
    return size + BLOCK_ALIGNMENT > room / 2 ? block : shrink_by_moving(block, size);
}

size_t general_usable_size(const void *block) {
    unsigned tag = (unsigned)address_tag(block);
    size_t size_class = class_of_tag(tag);
    if (tag_is_private(tag)) return private_usable_size(block);
    return size_class ? classes.size[size_class] : run_bytes(large_run(block, tag));
}
