/* The contended paths of a lock. */
#include "os/lock.h"

enum { SPINS = 100, LAST_LOOKS = 8, LONGEST_SLEEP_MS = 20 };

THREAD_LOCAL bool lock_holds_all;

static bool spin(struct lock *lock, unsigned times) {
    while (times--) {
        if (!load_relaxed(&lock->held) && lock_try(lock)) return true;
        cpu_relax();
    }
    return false;
}

/* A thread that has slept cannot know whether others still do, so it leaves `contended` set. */
void lock_wait(struct lock *lock) {
    if (spin(lock, SPINS)) return;
    for (;;) {
        atomic_store(&lock->contended, 1);
        if (spin(lock, LAST_LOOKS)) return;
        os_wait(&lock->contended, 1, LONGEST_SLEEP_MS);
    }
}

void lock_wake(struct lock *lock) {
    if (atomic_exchange(&lock->contended, 0)) os_wake_one(&lock->contended);
}
