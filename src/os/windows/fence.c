#include "os/fence.h"

#include "os/memory.h"

bool os_has_guard_regions(void) { return false; }

unsigned os_fence_close(void *start, size_t size, unsigned ways) {
    return ways & FENCE_PROTECTION && os_protect(start, size, false) ? FENCE_PROTECTION : 0;
}

bool os_fence_open(void *start, size_t size, unsigned ways) {
    return !(ways & FENCE_PROTECTION) || os_protect(start, size, true);
}
