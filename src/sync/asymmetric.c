#include "sync/asymmetric.h"

#include "base/tuning.h"
#include "os/barrier.h"
#include "os/process.h"

static bool is_busy(struct asymmetric_lock *lock) {
    return atomic_load_explicit(&lock->busy, memory_order_acquire);
}

void asymmetric_await(struct asymmetric_lock *chain, bool patient) {
    while (chain && !chain->closing) chain = chain->next;
    if (chain && !os_single_threaded()) os_barrier();
    for (struct asymmetric_lock *lock = chain; lock; lock = lock->next)
        for (unsigned spins = 0; lock->closing && (patient || spins < LOCK_SPINS); spins++) {
            lock->closing = is_busy(lock);
            if (lock->closing) spins < 10 * LOCK_SPINS ? cpu_relax() : os_sleep(1);
        }
}

void asymmetric_close_all(struct asymmetric_lock *chain, const struct asymmetric_lock *own) {
    for (struct asymmetric_lock *lock = chain; lock; lock = lock->next)
        if (lock != own) asymmetric_close(lock);
    asymmetric_await(chain, true);
}
