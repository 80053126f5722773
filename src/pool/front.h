/* The library's side of <tarn/front.h>: what happens when the inline path gives up.
 *
 * Objects are handed out from `newest`, then from the stack, and then from a stretch of adjacent
 * ones. A free usually becomes `newest` and pushes the one before onto the stack, which makes churn
 * cheap. If the stack overflows with objects that follow each other in memory, upwards or
 * downwards, it closes and a streak opens. A free then only moves the streak's end, and the streak
 * goes home as a range of bits when a free does not continue it. A long streak is followed by
 * another, and a short one by the stack.
 *
 * The caller serialises these calls, and those on the store. */
#ifndef TARN_POOL_FRONT_H
#define TARN_POOL_FRONT_H

#include "pool/store.h"

#include <tarn/front.h>

struct pool_front {
    struct tarn_front own;
    struct tarn_front *path; /* `own`, or the one in the handle that programs see */
    uintptr_t streak_first;
    uint16_t depth;  /* of the stack */
    uint16_t bite;   /* the most adjacent objects to take at once */
    bool overflowed; /* and has not been refilled since */
};

/* Sets up a zeroed front. Its stack is made when it is first needed. `path` may be NULL. */
void front_configure(struct pool_front *front, struct tarn_front *path, size_t stride, bool shared);

/* For a zeroed path that threads share, to which freeing null would otherwise write. */
static inline void front_seal_path(struct tarn_front *path) { path->expected = TARN_FRONT_VACANT; }

/* Gives it a stack of `slots` pointers that the caller owns. */
void front_lend_stack(struct pool_front *front, struct tarn_slot *stack, size_t slots);
void front_free_stack(struct pool_front *front);

/* For when tarn_front_take has failed. Returns an object, or NULL if the store has to grow. */
void *front_refill(struct pool_front *front, struct store *store);

/* For when tarn_front_put has failed. `object` is not null. */
void front_overflow(struct pool_front *front, struct store *store, void *object);

/* Returns every object to the store, after which both inline calls fail. */
void front_drain(struct pool_front *front, struct store *store);

bool front_holds(const struct pool_front *front, const void *object);

/* How many objects it holds. While another thread uses it, the answer may be anything. */
size_t front_count(const struct pool_front *front, size_t stride);

#endif
