/* Bad accesses to memory. */
#ifndef TARN_OS_FAULT_H
#define TARN_OS_FAULT_H

#include "base/compiler.h"

struct fault_watcher {
    /* Sees every fault, of which a virtual machine has many. It is quick, takes no lock, and needs
     * little stack. */
    bool (*claims)(const void *address);

    /* `context` is for os_stack_capture_interrupted. */
    void (*explain)(const void *address, const void *context);
};

/* Shows faults to the watcher, after which they take their usual course, to the program's handler
 * if it has one. The program may put another in front at any time, so call this again whenever a
 * page has been closed. A process has one watcher. This leaves errno alone, and no lock is held. */
void os_watch_faults(const struct fault_watcher *watcher);

#endif
