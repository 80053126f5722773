/* The contended paths of a lock. */
#include "sync/lock.h"

#include "os/process.h"

#include <stdlib.h>

enum { SPINS = 100, LAST_LOOKS = 8, LONGEST_SLEEP_MS = 20 };

static bool spin(struct lock *lock, unsigned times) {
    while (times--) {
        if (!load_relaxed(&lock->held) && lock_try(lock)) return true;
        cpu_relax();
    }
    return false;
}

/* A thread that has slept cannot know whether others still do, so it leaves `contended` set. */
static bool take_or_sleep(struct lock *lock) {
    atomic_store(&lock->contended, 1);
    if (spin(lock, LAST_LOOKS)) return true;
    os_wait(&lock->contended, 1, LONGEST_SLEEP_MS);
    return false;
}

/* A lone thread can only be waiting for itself. */
static COLD _Noreturn void stop_entered_again(void) {
    static const char text[] =
        "tarn: a signal handler has called the allocator, which it interrupted\n";
    os_write_error(text, sizeof text - 1);
    locks_bypassed = true;
    abort();
}

void lock_wait(struct lock *lock) {
    if (os_single_threaded()) stop_entered_again();
    if (spin(lock, SPINS)) return;
    while (!take_or_sleep(lock)) continue;
}

bool lock_acquire_unless_stuck(struct lock *lock, unsigned milliseconds) {
    if (lock_try(lock)) return true;
    size_t seen = load_relaxed(&lock->acquisitions);
    for (unsigned waited = 0; waited < milliseconds && !os_single_threaded();) {
        if (take_or_sleep(lock)) return true;
        size_t now = load_relaxed(&lock->acquisitions);
        waited = now == seen ? waited + LONGEST_SLEEP_MS : 0;
        seen = now;
    }
    return false;
}

void lock_wake(struct lock *lock) {
    if (atomic_exchange(&lock->contended, 0)) os_wake_one(&lock->contended);
}
