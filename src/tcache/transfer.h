/* The transfer cache. Blocks that travel between threads would go home to as many shards as a batch
 * has blocks, only to be fetched again at once. This hands them from a thread cache that overflows
 * to one that has run dry, without a look at their spans.
 *
 * It holds a bin's blocks only while they flow both ways, and sends them all home if it stays full.
 * So a large heap that is being freed leaves nothing here. Blocks that share cache lines never come
 * here, and a program that passes no blocks has no transfer cache at all. */
#ifndef TARN_TCACHE_TRANSFER_H
#define TARN_TCACHE_TRANSFER_H

#include "central/class.h"
#include "sync/lock.h"

/* Takes up to `count` blocks, which end at `end`. Returns how many. */
size_t transfer_take(size_t bin, void **end, size_t count);

/* Takes over all of the blocks, or none. */
bool transfer_offer(size_t bin, void *const *blocks, size_t count);

/* Sends every block home. */
void transfer_flush(void);

/* Adds the blocks of each class to `blocks`. */
void transfer_count_blocks(size_t blocks[CLASS_COUNT]);

void transfer_each_lock(void (*action)(struct lock *));

#endif
