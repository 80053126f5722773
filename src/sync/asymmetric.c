#include "sync/asymmetric.h"

#include "base/tuning.h"
#include "os/barrier.h"
#include "os/process.h"

void asymmetric_barrier(void) {
    if (!os_single_threaded()) os_barrier();
}

void asymmetric_await(struct asymmetric_lock *chain) {
    while (chain && !chain->closing) chain = chain->next;
    if (chain) asymmetric_barrier();
    for (struct asymmetric_lock *lock = chain; lock; lock = lock->next)
        for (unsigned spins = 0; lock->closing && !asymmetric_is_shut(lock); spins++)
            spins < 10 * LOCK_SPINS ? cpu_relax() : os_sleep(1);
}

void asymmetric_close_all(struct asymmetric_lock *chain, const struct asymmetric_lock *own) {
    for (struct asymmetric_lock *lock = chain; lock; lock = lock->next)
        if (lock != own) asymmetric_close(lock);
    asymmetric_await(chain);
}
