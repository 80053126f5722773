/* Purging the free OS pages between a span's live blocks. They are refunded then, and are charged
 * again, to the budget and to the process's limit, before a block on them is handed out.
 *
 * A span counts its purged pages and does not list them. So a page on which every block is free is
 * taken to be purged while the count lasts. That errs only towards charging for a page too early,
 * which the next purge puts right.
 *
 * Spans that have had a block back since their purge are `touched`, and come first in their place.
 * The caller serialises these calls with those on the slab list, but for purged_purge_copy. */
#ifndef TARN_POOL_PURGED_H
#define TARN_POOL_PURGED_H

#include "pool/growth.h"

/* A span that is away, with its bits as they were when it left. Blocks may come back to it, but
 * none is taken, so those that were free stay so. */
struct purge {
    struct span *span, copy;
    uint64_t bits[POOL_SPAN_MOST_BLOCKS / 64];
    size_t bytes;
};

/* Sends away the next span that has pages to purge, or returns false. Then the system calls, which
 * need no lock. The last brings the span back, and returns the bytes that are newly purged. */
bool purged_begin(struct slab_list *slabs, struct purge *purge);
void purged_purge_copy(struct purge *purge);
size_t purged_end(struct slab_list *slabs, const struct purge *purge);

/* These charge for pages of a purged span, or fail if a limit refuses. They do not move it. */

/* For all of them, but only while every limit is far off. */
bool purged_refill_if_roomy(struct slab_list *slabs, struct span *span);

/* For those under some adjacent free blocks, which the caller then takes. */
bool purged_refill_blocks(struct slab_list *slabs, struct span *span, size_t first, size_t count);

/* The same for about a page of blocks that it chooses, up to `most`. Returns how many. */
size_t purged_refill_some(struct slab_list *slabs, struct span *span, size_t most, size_t *first);

/* Charges for and opens purged spans until the paid capacity is `wanted`. If a limit refuses, it
 * changes nothing and returns the bytes that it needs; and otherwise 0. */
size_t purged_refill_up_to(struct slab_list *slabs, size_t wanted);

#endif
