/* jemalloc's own allocation calls. A program that is linked with jemalloc and gets Tarn's malloc by
 * preloading passes blocks between the two families, so both must lead to one heap.
 *
 * The names are weak, so that a static link with a program's own definitions still works. */
#include "malloc/extended.h"
#include "override/malloc.h"

#include <tarn/malloc.h>

#include <stdlib.h>

/* The higher bits choose an arena and a thread cache, and mean nothing here. */
enum { LG_ALIGN_MASK = 0x3f, ZERO = 0x40, HONOURED = LG_ALIGN_MASK | ZERO };

/* One that does not fit a size_t becomes one that is refused. */
ALWAYS_INLINE size_t alignment_of(int flags) {
    return (size_t)1 << min_size((size_t)flags & LG_ALIGN_MASK, 8 * sizeof(size_t) - 1);
}

/* ZERO holds up to a block's usable size, since that is where growth starts to clear. */
static void *clear_from(char *block, size_t offset) {
    size_t size = block ? entry_usable_size_quickly(block) : 0;
    if (size > offset) block_clear(block + offset, size - offset);
    return block;
}

static NOINLINE void *allocate_zeroed(size_t size, size_t alignment, uintptr_t site) {
    return clear_from(entry_allocate_slow(size, alignment, CALL_ZEROED, site), size);
}

EXPORT WEAK void *mallocx(size_t size, int flags) {
    if (likely(!(flags & HONOURED))) return entry_allocate(size);
    size_t alignment = alignment_of(flags);
    if (!(flags & ZERO)) return entry_allocate_aligned(size, alignment, BY_MALLOC);
    void *block = entry_try_class(size, alignment);
    return likely(block) ? block_clear(block, classes.size[class_of_aligned(size, alignment)])
                         : allocate_zeroed(size, alignment, site_here());
}

/* A block that moves to a smaller one takes only `size` bytes along. */
static NOINLINE void *resize_zeroed(void *block, size_t alignment, size_t size, uintptr_t site) {
    size_t room = entry_usable_size_quickly(block);
    size = tarn_aligned_good_size(alignment, size);
    void *resized = entry_resize_aligned(block, alignment, size, site);
    return clear_from(resized, resized == block ? room : min_size(room, size));
}

EXPORT WEAK void *rallocx(void *block, size_t size, int flags) {
    size += !size;
    if (likely(!(flags & HONOURED))) return entry_resize(block, size);
    if (!block) return mallocx(size, flags);
    return (flags & ZERO ? resize_zeroed : entry_resize_aligned)(block, alignment_of(flags), size,
                                                                 site_here());
}

static NOINLINE size_t resize_in_place(void *block, size_t size, size_t extra, int flags) {
    size_t room = entry_usable_size(block), most = size + min_size(extra, SIZE_MAX - size);
    if (!entry_resize_in_place(block, most) && size > room && size < most)
        entry_resize_in_place(block, size);
    if (flags & ZERO) clear_from(block, room);
    return entry_usable_size(block);
}

/* A small block has the size of its class, whatever is asked. */
EXPORT WEAK size_t xallocx(void *block, size_t size, size_t extra, int flags) {
    size_t size_class = class_of_tag((unsigned)address_tag(block));
    return likely(size_class && !malloc_mode) ? classes.size[size_class]
                                              : resize_in_place(block, size, extra, flags);
}

EXPORT WEAK size_t sallocx(const void *block, int flags) {
    (void)flags;
    return entry_usable_size_quickly(block);
}

EXPORT WEAK size_t nallocx(size_t size, int flags) {
    if (unlikely(size > RUN_MOST_BYTES)) return 0;
    if (likely(!(flags & LG_ALIGN_MASK))) return tarn_good_size(size);
    size_t alignment = alignment_of(flags);
    return alignment > RUN_MOST_BYTES ? 0 : tarn_aligned_good_size(alignment, size);
}

/* A library that finds these names takes malloc to be jemalloc's too, and gives them its blocks,
 * even in a program that has a malloc of its own. */
static NOINLINE void free_slow(void *block) {
    static void (*const volatile bound_free)(void *) = free;
    if (likely(malloc_is_ours()) || entry_owns(block))
        entry_free_slow(block, SIZE_UNKNOWN, BY_MALLOC, address_tag(block));
    else
        bound_free(block);
}

EXPORT WEAK void dallocx(void *block, int flags) {
    (void)flags;
    if (unlikely(!entry_try_free(block, address_tag(block)))) free_slow(block);
}

/* `size` may be anything from the request to the usable size, so the debug mode cannot check it. */
EXPORT WEAK void sdallocx(void *block, size_t size, int flags) {
    (void)size, (void)flags;
    if (unlikely(!entry_try_free(block, address_tag(block)))) free_slow(block);
}
