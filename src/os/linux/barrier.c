#include "os/barrier.h"

#include "os/linux/syscall.h"
#include "os/process.h"

enum { PRIVATE_EXPEDITED = 8, REGISTER_PRIVATE_EXPEDITED = 16 };

static long membarrier(int command) { return system_call(SYS_membarrier, command); }

bool os_barrier_available;

void os_barrier_start(void) { os_barrier_available = membarrier(REGISTER_PRIVATE_EXPEDITED) == 0; }

void os_barrier(void) {
    if (membarrier(PRIVATE_EXPEDITED) == 0) return;
    if (membarrier(REGISTER_PRIVATE_EXPEDITED) == 0 && membarrier(PRIVATE_EXPEDITED) == 0) return;

    /* A sandbox has closed since the kernel was asked. No processor holds a store back for as long
     * as this, which is also several ticks of the scheduler. */
    for (unsigned naps = 0; naps < 50; naps++) os_sleep(1);
}
