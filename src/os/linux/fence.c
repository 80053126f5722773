#include "os/fence.h"

#include "os/linux/syscall.h"
#include "os/memory.h"

enum { GUARD_INSTALL = 102, GUARD_REMOVE = 103 }; /* since Linux 6.13 */

static bool advise(void *start, size_t size, int advice) {
    return system_call(SYS_madvise, start, size, advice) == 0;
}

/* Some emulators accept any advice and ignore it. */
bool os_has_guard_regions(void) {
    enum { UNKNOWN, YES, NO };
    static _Atomic int answer;
    char *probe = load_relaxed(&answer) == UNKNOWN ? os_map(os_page_size, 0) : NULL;
    if (probe) {
        *(volatile char *)probe = 1;
        bool works = advise(probe, os_page_size, GUARD_INSTALL) &&
                     advise(probe, os_page_size, GUARD_REMOVE) && !*(volatile char *)probe;
        os_unmap(probe, os_page_size);
        store_relaxed(&answer, works ? YES : NO);
    }
    return load_relaxed(&answer) == YES;
}

unsigned os_fence_close(void *start, size_t size, unsigned ways) {
    if (ways & FENCE_REGION && os_has_guard_regions()) {
        if (advise(start, size, GUARD_INSTALL)) return FENCE_REGION;
        advise(start, size, GUARD_REMOVE); /* it may have got as far as a locked page */
    }
    return ways & FENCE_PROTECTION && os_protect(start, size, false) ? FENCE_PROTECTION : 0;
}

bool os_fence_open(void *start, size_t size, unsigned ways) {
    return (!(ways & FENCE_REGION) || advise(start, size, GUARD_REMOVE)) &&
           (!(ways & FENCE_PROTECTION) || os_protect(start, size, true));
}
