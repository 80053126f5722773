/* A door guards the part of a shared object that belongs to one seat. The seat's thread goes in and
 * out with no lock and no atomic instruction, and yet any thread can shut it out:
 *
 *     the seat's thread           another, holding the object's lock
 *     busy = true                 open = false
 *     if (open) use the part      os_barrier()
 *     busy = false                wait until !busy, and use the part
 *
 * Each side stores and then loads, and the barrier orders that for both. The seat's thread finds
 * the door closed, goes to the lock, and opens it again. It takes no lock while it is inside. */
#ifndef TARN_SYNC_ASYMMETRIC_H
#define TARN_SYNC_ASYMMETRIC_H

#include "base/compiler.h"

/* All zeroes is closed. */
struct door {
    _Atomic bool busy;
    struct door *next; /* between the flags: within one word, the load would wait for the store */
    _Atomic bool open;
    bool closing;
};

/* Whatever this returns, door_leave follows. */
ALWAYS_INLINE bool door_enter(struct door *door) {
    store_relaxed(&door->busy, true);
    atomic_signal_fence(memory_order_seq_cst);
    return atomic_load_explicit(&door->open, memory_order_acquire);
}

ALWAYS_INLINE void door_leave(struct door *door) {
    atomic_store_explicit(&door->busy, false, memory_order_release);
}

/* The caller of these holds the object's lock. */

/* For the seat's thread. The one that had the seat before a fork may have been trying the door. */
static inline void door_open(struct door *door) {
    store_relaxed(&door->busy, false);
    store_relaxed(&door->open, true);
}

/* Closes a chain of doors, except `own`, and waits until no thread is behind one. */
void doors_close(struct door *first, const struct door *own);

#endif
