/* A lock that spins briefly and then sleeps. All zeroes is unlocked. runtime/world.h gives the
 * order in which locks are taken.
 *
 * Releasing is a plain store, so a pair costs one atomic instruction and not two. The price is that
 * a release can miss a waiter who arrives in the same instant. Waiters therefore look again before
 * they sleep, and sleep with a timeout. */
#ifndef TARN_SYNC_LOCK_H
#define TARN_SYNC_LOCK_H

#include "os/process.h"

struct lock {
    _Atomic uint32_t held;
    _Atomic uint32_t contended; /* someone may be asleep on this word */
    _Atomic size_t acquisitions;
};

void lock_wait(struct lock *lock);
void lock_wake(struct lock *lock);

ALWAYS_INLINE bool lock_try(struct lock *lock) {
    if (unlikely(locks_bypassed)) return true;
    if (!os_single_threaded())
        return !atomic_exchange_explicit(&lock->held, 1, memory_order_acquire);
    if (load_relaxed(&lock->held)) return false;
    store_relaxed(&lock->held, 1);
    return true;
}

ALWAYS_INLINE void lock_acquire(struct lock *lock) {
    if (unlikely(!lock_try(lock))) lock_wait(lock);
    add_relaxed(&lock->acquisitions, 1);
}

/* Fails if one holder keeps the lock for about that long, and at once if that can only be the
 * caller. */
bool lock_acquire_unless_stuck(struct lock *lock, unsigned milliseconds);

/* This reads the lock after releasing it, so a lock must lie in memory that stays mapped, such as
 * metadata. */
ALWAYS_INLINE void lock_release(struct lock *lock) {
    if (unlikely(locks_bypassed)) return;
    atomic_store_explicit(&lock->held, 0, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(load_relaxed(&lock->contended))) lock_wake(lock);
}

/* As lock_release, for a lock that its next holder may free: nothing follows the release but a
 * wake-up, which needs only the address. */
ALWAYS_INLINE void lock_release_and_leave(struct lock *lock) {
    if (unlikely(locks_bypassed)) return;
    bool wake = unlikely(load_relaxed(&lock->contended)) && atomic_exchange(&lock->contended, 0);
    atomic_store_explicit(&lock->held, 0, memory_order_release);
    if (unlikely(wake)) os_wake_one(&lock->contended);
}

#endif
