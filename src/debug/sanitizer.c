/* The mode for a program that is built with a sanitizer, when Tarn is not. ThreadSanitizer would
 * take the reuse of a block for a race, and LeakSanitizer would miss the pointers in it. So every
 * block comes from the sanitizer's own malloc. Tarn's locks stay unseen, and thus hide no real
 * race. */
#include "heap/private.h"
#include "malloc/thread.h"
#include "os/message.h"
#include "runtime/hooks.h"
#include "runtime/watch.h"

#include <errno.h>
#include <string.h>

static void *allocate(size_t size, size_t alignment, unsigned flags) {
    return watch_allocate(self.heap ? private_watch(self.heap) : &process_watch, size,
                          max_size(alignment, BLOCK_ALIGNMENT), flags & CALL_ZEROED);
}

static void release(void *block, size_t size, unsigned flags) {
    (void)flags;
    int saved = errno;
    watch_free(&process_watch, block, size);
    errno = saved;
}

static size_t usable_size(const void *block) {
    size_t size = watch_size_of(&process_watch, block);
    if (size == SIZE_UNKNOWN) message_stop("invalid pointer %p: not a live block", block);
    return size;
}

static void *resize(void *block, size_t alignment, size_t size) {
    size_t before = usable_size(block);
    void *moved = NULL;
    watch_allocate_beside(block, size, max_size(alignment, BLOCK_ALIGNMENT), &moved);
    if (!moved) return NULL;
    memcpy(moved, block, min_size(size, before));
    release(block, before, BY_MALLOC);
    return moved;
}

static bool resize_in_place(void *block, size_t size) {
    return size <= usable_size(block) && watch_resize(block, size);
}

static bool owns(const void *pointer) {
    return watch_size_of(&process_watch, pointer) != SIZE_UNKNOWN;
}

const struct mode sanitizer_mode = {.allocate = allocate,
                                    .release = release,
                                    .resize = resize,
                                    .resize_in_place = resize_in_place,
                                    .usable_size = usable_size,
                                    .owns = owns};
