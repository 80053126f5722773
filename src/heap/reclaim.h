/* Taking memory back from a private heap. */
#ifndef TARN_HEAP_RECLAIM_H
#define TARN_HEAP_RECLAIM_H

#include "heap/private.h"

/* Empties the caches, and retires the runs that hold no block. The caller holds both of the heap's
 * locks, and this lets go of the inner one for a while. */
void private_collect(struct tarn_heap *heap, struct list *retired);

/* Gives back what the heap does not need, and returns the bytes that it purged. The caller holds
 * none of the heap's locks. */
enum reclaim_flags {
    RECLAIM_PURGE = 1, /* the free OS pages inside spans too */
    RECLAIM_HOLES = 2, /* opens every hole to every size, at a cost in speed */
};
size_t private_reclaim(struct tarn_heap *heap, unsigned flags);

/* Frees every block of a heap that nobody else is using. */
void private_clear(struct tarn_heap *heap);

#endif
