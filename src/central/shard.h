/* Threads are spread over shards, a few for each processor. A shard is only a number: it picks a
 * set of bins, a page heap and slabs of metadata. Any thread may work on any shard. */
#ifndef TARN_CENTRAL_SHARD_H
#define TARN_CENTRAL_SHARD_H

#include "meta/page_map.h"

/* Shards from this one up have never had a thread, and hold nothing. It only rises. */
extern INTERNAL _Atomic size_t shards_used;

/* How many there can be. Constant after shards_start. */
extern INTERNAL unsigned shard_count;

void shards_start(void);

/* Picks the lowest of the shards with the fewest threads, so that a new thread inherits the spans
 * of one that has ended. */
unsigned shard_join(void);
void shard_leave(unsigned shard);

/* How many threads have joined and not left. */
size_t shards_population(void);

/* In the child of a fork: forgets all threads but one in `shard`, or all if it is MOST_SHARDS. */
void shards_keep_only(unsigned shard);

#endif
