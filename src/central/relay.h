/* Blocks that travel between threads would go home to as many bins as a batch has blocks, only to
 * be fetched again at once. A relay hands them from a cache that overflows to one that has run dry,
 * without a look at their spans. There is one for each class and group of shards.
 *
 * It holds blocks only while they flow both ways, and sends them all home if it stays full. So a
 * large heap that is being freed leaves nothing here. */
#ifndef TARN_CENTRAL_RELAY_H
#define TARN_CENTRAL_RELAY_H

#include "central/class.h"
#include "sync/lock.h"

/* Blocks of the lower classes may share cache lines, and their batches are long. */
enum { FIRST_RELAYED_CLASS = 24 };

/* Takes up to `count` blocks, which end at `end`. Returns how many. */
size_t relay_take(unsigned shard, size_t size_class, void **end, size_t count);

/* Takes over all of the blocks, or none. The class is a relayed one. */
bool relay_offer(unsigned shard, size_t size_class, void *const *blocks, size_t count);

/* Sends home the blocks of every relay, or of those that nobody has asked since the last such
 * call. */
void relays_flush(bool only_idle);

/* Adds the blocks of each class to `blocks`. */
void relays_count_blocks(size_t blocks[CLASS_COUNT]);

void relays_each_lock(void (*action)(struct lock *));

#endif
