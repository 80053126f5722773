/* The contended paths of a lock, and the checks of rank. */
#include "sync/lock.h"

#include "base/tuning.h"
#include "os/memory.h"
#include "os/message.h"

#include <stdlib.h>

enum { LAST_LOOKS = 8, LONGEST_SLEEP_MS = 20 };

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
    if (spin(lock, LOCK_SPINS)) return;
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

#if TARN_CHECKED
static THREAD_LOCAL unsigned held_of_rank[RANK_COUNT];
static THREAD_LOCAL bool equal_ranks_allowed;

void lock_check_order(const struct lock *lock) {
    if (lock->rank == RANK_UNCHECKED || locks_bypassed) return;
    for (unsigned rank = lock->rank + (unsigned)equal_ranks_allowed; rank < RANK_COUNT; rank++)
        if (held_of_rank[rank])
            message_stop("a lock of rank %u is wanted under one of rank %u", lock->rank, rank);
}

void lock_note_held(const struct lock *lock, bool held) {
    unsigned change = held ? 1 : (unsigned)-1;
    held_of_rank[lock->rank] += change;
    if (lock->rank >= RANK_CACHES) os_hot_locks_held += change;
}

void lock_allow_equal_ranks(bool allowed) { equal_ranks_allowed = allowed; }
#endif
