#include "malloc/extended.h"

#include "base/failure.h"
#include "central/defragment.h"
#include "malloc/general.h"
#include "page/huge.h"

#include <string.h>

/* A private heap has no class above SMALL_MOST. */
size_t entry_good_size_slow(size_t size, size_t alignment) {
    engine_ensure_started();
    if (malloc_mode) return malloc_mode->good_size ? malloc_mode->good_size(alignment, size) : size;
    if (size > RUN_MOST_BYTES) return size;
    size_t size_class = self.heap && size > SMALL_MOST ? 0 : class_of_aligned(size, alignment);
    if (size_class) return classes.size[size_class];
    return alignment <= CACHE_LINE && !self.heap ? large_usable_size(size)
                                                 : max_size(pages_for(size), 1) * PAGE_BYTES;
}

bool entry_owns(const void *pointer) {
    engine_ensure_started();
    if (page_is_mapped(page_of(pointer))) return true;
    return malloc_mode && malloc_mode->owns ? malloc_mode->owns(pointer) : guarded_owns(pointer);
}

/* Resizing */

/* As general_usable_size, but it also stops the program on a small block that is not live. */
ALWAYS_INLINE size_t room_of(const void *block, unsigned tag) {
    bool small = tag_is_small(tag);
    size_t room = small ? central_inspect(block).size : general_usable_size(block);
    if ((small || tag > TAG_PRIVATE) && unlikely(block_is_marked(block))) misuse_double_free(block);
    return room;
}

static bool resize_large_in_place(void *block, size_t size) {
    struct large *large = general_large_of(block, TAG_LARGE);
    thread_shard();
    general_count_slack(large, SIZE_MAX);
    bool done = large_resize_in_place(large, size);
    general_count_slack(large, 1);
    return done;
}

static void show_to_sampler(void *block, size_t size) {
    const struct sampler *active = atomic_load(&sampler);
    if (active && (thread_count(size) || size > SMALL_MOST)) active->consider(block, size);
}

static void hide_from_sampler(void *block) {
    const struct sampler *active = atomic_load(&sampler);
    if (active) active->forget(block);
}

/* To the sampler, a large block whose size has changed is a new one, as after realloc. */
static NOINLINE bool resize_in_place_slow(void *block, unsigned tag, size_t size) {
    engine_ensure_started();
    if (malloc_mode) return malloc_mode->resize_in_place(block, size);
    size_t room = room_of(block, tag);
    if (size > RUN_MOST_BYTES) return false;
    bool done = size <= room;
    if (tag == TAG_LARGE) done = resize_large_in_place(block, max_size(size, 1));
    if (tag == TAG_PRIVATE) done = private_resize_in_place(block, max_size(size, 1));
    if (!done) return false;
    if (unlikely(load_relaxed(&sampler)) && general_usable_size(block) != room) {
        hide_from_sampler(block);
        show_to_sampler(block, size);
    }
    return true;
}

bool entry_resize_in_place(void *block, size_t size) {
    unsigned tag = (unsigned)address_tag(block);
    size_t size_class = class_of_tag(tag);
    bool plain = size_class && !malloc_mode && (uintptr_t)block % BLOCK_ALIGNMENT == 0 &&
                 !block_is_marked(block);
    return likely(plain) ? size <= classes.size[size_class]
                         : resize_in_place_slow(block, tag, size);
}

/* The new block is in the old one's heap. */
static void *move_aligned(void *block, size_t room, size_t alignment, size_t size) {
    struct tarn_heap *heap =
        tag_is_private(page_tag(page_of(block))) ? span_of(block)->owner : NULL;
    size_t roomy = size > room && !heap ? max_size(size, room + room / 8) : size;
    void *moved = general_allocate_in(heap, roomy, alignment, false);
    if (!moved && roomy > size) moved = general_allocate_in(heap, size, alignment, false);
    if (!moved) return NULL;
    memcpy(moved, block, min_size(size, room));
    hide_from_sampler(block);
    general_free(block);
    show_to_sampler(moved, size);
    return moved;
}

/* realloc keeps a large block's place within its page, so it can serve most of those. */
void *entry_resize_aligned(void *block, size_t alignment, size_t size, uintptr_t site) {
    if (alignment <= BLOCK_ALIGNMENT) return entry_resize_block(block, size, site);
    engine_ensure_started();
    if (unlikely(malloc_mode)) return malloc_mode->resize(block, alignment, size);
    unsigned tag = (unsigned)address_tag(block);
    size_t room = room_of(block, tag);
    bool aligned = !((uintptr_t)block & (alignment - 1)), fits = aligned && size <= room;
    if (aligned && size > SMALL_MOST && (tag == TAG_LARGE || tag == TAG_PRIVATE)) {
        if (alignment <= PAGE_BYTES) return entry_resize_block(block, size, site);
        if (entry_resize_in_place(block, size)) return block;
    }
    if (fits && entry_good_size(size, alignment) > room - room / 4) return block;

    int saved = errno;
    self.site = site;
    void *moved = move_aligned(block, room, alignment, size);
    self.site = 0;
    if (moved || !fits) return moved;
    errno = saved; /* shrinking cannot fail */
    return block;
}

/* Defragmenting */

static void *defragment_in_mode(void *block) {
    if (malloc_mode->defragment) return malloc_mode->defragment(block);
    malloc_mode->usable_size(block); /* reports what is no live block */
    return block;
}

void *entry_defragment(void *block) {
    engine_ensure_started();
    if (unlikely(malloc_mode)) return defragment_in_mode(block);
    unsigned tag = (unsigned)address_tag(block);
    size_t size = room_of(block, tag);
    void *moved = tag_is_small(tag) ? central_take_from_fuller_span(block) : NULL;
    if (!moved) return block;
    memcpy(moved, block, size);
    const struct sampler *active = atomic_load(&sampler);
    if (active) active->follow_owned(NULL, block, moved);
    block_mark(block);
    central_return(&block, 1);
    return moved;
}
