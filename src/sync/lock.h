/* A lock that spins briefly and then sleeps. All zeroes is unlocked.
 *
 * Releasing is a plain store, so a pair costs one atomic instruction and not two. The price is that
 * a release can miss a waiter who arrives in the same instant. Waiters therefore look again before
 * they sleep, and sleep with a timeout. */
#ifndef TARN_SYNC_LOCK_H
#define TARN_SYNC_LOCK_H

#include "os/process.h"

/* A thread waits only for a lock of a higher rank than all that it holds. The checked build stops
 * one that does not, and one that makes a system call under a lock that allocation needs. */
enum lock_rank {
    RANK_UNCHECKED,
    RANK_WORLD,
    RANK_OWNER,  /* of a pool or a private heap */
    RANK_RECORD, /* see runtime/world.h */
    RANK_WATCH,
    RANK_DRAIN,  /* held while other threads' caches are emptied */
    RANK_PURGE,  /* held while free memory is out of reach for a system call */
    RANK_CACHES, /* allocation needs this and those after it */
    RANK_BINS,
    RANK_PAGE_HEAP,
    RANK_METADATA,
    RANK_COUNT
};

struct lock {
    _Atomic uint32_t held;
    _Atomic uint32_t contended; /* someone may be asleep on this word */
    _Atomic size_t acquisitions;
    uint8_t rank;
};

/* The checked build's bookkeeping. Between two calls of lock_allow_equal_ranks, a thread may take
 * several locks of one rank. */
void lock_check_order(const struct lock *lock);
void lock_note_held(const struct lock *lock, bool held);
void lock_allow_equal_ranks(bool allowed);

void lock_wait(struct lock *lock);
void lock_wake(struct lock *lock);

ALWAYS_INLINE bool lock_try(struct lock *lock) {
    if (unlikely(locks_bypassed)) return true;
    if (!os_single_threaded()) {
        if (atomic_exchange_explicit(&lock->held, 1, memory_order_acquire)) return false;
    } else {
        if (load_relaxed(&lock->held)) return false;
        store_relaxed(&lock->held, 1);
    }
    if (TARN_CHECKED) lock_note_held(lock, true);
    return true;
}

ALWAYS_INLINE void lock_acquire(struct lock *lock) {
    if (TARN_CHECKED) lock_check_order(lock);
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
    if (TARN_CHECKED) lock_note_held(lock, false);
    atomic_store_explicit(&lock->held, 0, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(load_relaxed(&lock->contended))) lock_wake(lock);
}

/* As lock_release, for a lock that its next holder may free: nothing follows the release but a
 * wake-up, which needs only the address. */
ALWAYS_INLINE void lock_release_and_leave(struct lock *lock) {
    if (unlikely(locks_bypassed)) return;
    if (TARN_CHECKED) lock_note_held(lock, false);
    bool wake = unlikely(load_relaxed(&lock->contended)) && atomic_exchange(&lock->contended, 0);
    atomic_store_explicit(&lock->held, 0, memory_order_release);
    if (unlikely(wake)) os_wake_one(&lock->contended);
}

#endif
