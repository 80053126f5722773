/* The library's side of <tarn/front.h>: what happens when the inline path gives up.
 *
 * Objects are handed out from `newest`, then from the stack, and then from a stretch of adjacent
 * ones. A free usually becomes `newest` and pushes the one before onto the stack, which makes churn
 * cheap. If the stack overflows with objects that follow each other in memory, upwards or
 * downwards, it closes and a streak opens. A free then only moves the streak's end, and the streak
 * goes home as a range of bits when a free does not continue it. A long streak is followed by
 * another, and a short one by the stack.
 *
 * The caller serialises these calls, and those on the slab list. */
#ifndef TARN_POOL_LOCAL_CACHE_H
#define TARN_POOL_LOCAL_CACHE_H

#include "pool/slab_list.h"

#include <tarn/front.h>

struct local_cache {
    struct tarn_front own;
    struct tarn_front *front; /* `own`, or the one in the handle that programs see */
    uintptr_t streak_first;
    uint16_t depth;  /* of the stack, which is 0 until there is one */
    uint16_t usual;  /* the depth that suits the size of the objects */
    uint16_t wanted; /* a greater depth that it asks for, or 0 */
    uint16_t bite;   /* the most adjacent objects to take at once */
    bool overflowed; /* and has not been refilled since */
};

/* Sets up a zeroed local cache.  `front` may be NULL. */
void local_cache_configure(struct local_cache *cache, struct tarn_front *front, size_t stride,
                           bool shared);

/* For a zeroed front that threads share, to which freeing null would otherwise write. */
static inline void local_cache_seal_front(struct tarn_front *front) {
    front->expected = TARN_FRONT_VACANT;
}

/* Stacks are made and freed with no lock held, so a cache only says what it wants. */
struct cache_stack {
    struct tarn_slot *slots; /* NULL for none */
    size_t depth;
};
struct cache_stack cache_stack_create(size_t depth);
void cache_stack_destroy(struct cache_stack stack);

/* The stack that it has. */
struct cache_stack local_cache_stack(const struct local_cache *cache);

/* Changes to this stack if it is the deeper, and returns the one that is left over. */
struct cache_stack local_cache_offer_stack(struct local_cache *cache, struct cache_stack stack);

/* For when tarn_front_take has failed. Returns an object, or NULL if the slab list has to grow. */
void *local_cache_refill(struct local_cache *cache, struct slab_list *slabs);

/* For when a multipool cannot grow. Returns a loan and keeps a few more, or returns NULL. */
void *local_cache_borrow(struct local_cache *cache, struct slab_list *slabs);

/* For when tarn_front_put has failed. `object` is not null. */
void local_cache_overflow(struct local_cache *cache, struct slab_list *slabs, void *object);

/* Returns every object to the slab list, after which both inline calls fail. */
void local_cache_drain(struct local_cache *cache, struct slab_list *slabs);

bool local_cache_holds(const struct local_cache *cache, const void *object);

/* How many objects it holds. While another thread uses it, the answer may be anything. */
size_t local_cache_count(const struct local_cache *cache, size_t stride);

#endif
