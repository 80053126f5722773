/* An asymmetric lock guards a cache that one thread, its owner, uses all the time, and that others
 * empty now and then. The owner enters and leaves with two plain stores:
 *
 *     the owner                   any other thread
 *     busy = true                 open = false
 *     if (open) use the cache     os_barrier()
 *     busy = false                wait until !busy, and use the cache
 *
 * Each side stores and then loads, and the barrier orders that for both. An owner that finds the
 * lock closed opens it again. Opening and closing exclude each other by some other means, such as
 * an ordinary lock. Thread caches, shared pools and private heaps all work so.
 *
 * tests/model/drain.pml is a model of this, with store buffers. */
#ifndef TARN_SYNC_ASYMMETRIC_H
#define TARN_SYNC_ASYMMETRIC_H

#include "base/compiler.h"

/* All zeroes is closed. */
struct asymmetric_lock {
    _Atomic uint32_t busy;        /* a word, which some processors store faster than a byte */
    struct asymmetric_lock *next; /* between the flags, or the load would wait for the store */
    _Atomic bool open;
    bool closing; /* it is closed, but the owner may not have noticed */
};

/* For an owner that tests a word of its own, which is cleared whenever `open` is. */
ALWAYS_INLINE void asymmetric_announce(struct asymmetric_lock *lock) {
    store_relaxed(&lock->busy, true);
    atomic_signal_fence(memory_order_seq_cst);
}

/* Whatever this returns, asymmetric_leave follows. */
ALWAYS_INLINE bool asymmetric_enter(struct asymmetric_lock *lock) {
    asymmetric_announce(lock);
    return atomic_load_explicit(&lock->open, memory_order_acquire);
}

ALWAYS_INLINE void asymmetric_leave(struct asymmetric_lock *lock) {
    atomic_store_explicit(&lock->busy, false, memory_order_release);
}

/* The callers of the rest exclude each other. */

/* For the owner. The one before a fork may have been about to enter. */
static inline void asymmetric_open(struct asymmetric_lock *lock) {
    store_relaxed(&lock->busy, false);
    store_relaxed(&lock->open, true);
    lock->closing = false;
}

static inline void asymmetric_close(struct asymmetric_lock *lock) {
    if (!atomic_load_explicit(&lock->open, memory_order_acquire)) return;
    store_relaxed(&lock->open, false);
    lock->closing = true;
}

/* Comes between closing locks and asking whether they are shut. It needs no exclusion. */
void asymmetric_barrier(void);

/* Whether the lock is closed and its owner is outside. */
static inline bool asymmetric_is_shut(struct asymmetric_lock *lock) {
    if (lock->closing) lock->closing = atomic_load_explicit(&lock->busy, memory_order_acquire);
    return !lock->closing && !atomic_load_explicit(&lock->open, memory_order_acquire);
}

/* Waits until a chain of closed locks is shut, with one barrier. */
void asymmetric_await(struct asymmetric_lock *chain);

/* Closes a chain of locks, except `own`, and waits until no owner is inside. */
void asymmetric_close_all(struct asymmetric_lock *chain, const struct asymmetric_lock *own);

#endif
