/* These calls go through the dynamic linker, so this file must define none of what it calls. */
#include "runtime/start.h"

#include <tarn/malloc.h>

bool another_copy_serves(void) { return tarn_version() != own_version; }

static void *allocate(size_t size, size_t alignment, unsigned flags) {
    return flags & CALL_ZEROED ? tarn_aligned_calloc(alignment, 1, size)
                               : tarn_aligned_alloc(alignment, size);
}

static void release(void *block, size_t size, unsigned flags) {
    (void)size, (void)flags;
    tarn_free(block);
}

const struct mode forwarding_mode = {.allocate = allocate,
                                     .release = release,
                                     .resize = tarn_aligned_realloc,
                                     .resize_in_place = tarn_resize,
                                     .usable_size = tarn_usable_size,
                                     .good_size = tarn_aligned_good_size,
                                     .defragment = tarn_defragment,
                                     .owns = tarn_owns};
