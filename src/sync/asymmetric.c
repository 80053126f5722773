#include "sync/asymmetric.h"

#include "os/barrier.h"
#include "os/process.h"

enum { SPINS = 1000 };

void doors_close(struct door *first, const struct door *own) {
    bool waiting = false;
    for (struct door *door = first; door; door = door->next) {
        door->closing = door != own && load_relaxed(&door->open);
        if (door->closing) store_relaxed(&door->open, false);
        waiting |= door->closing;
    }
    if (!waiting) return;
    os_barrier();
    for (struct door *door = first; door; door = door->next)
        for (unsigned spins = 0;
             door->closing && atomic_load_explicit(&door->busy, memory_order_acquire); spins++)
            spins < SPINS ? cpu_relax() : os_sleep(1);
}
