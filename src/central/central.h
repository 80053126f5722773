/* The central tier of malloc: a bin under a lock for each shard and class.
 *
 * The pages of a span carry the tag of its bin, and change it only under that bin's lock. A span
 * can move to another shard while its blocks are out, so a block that comes back finds its bin
 * by the tag, and checks it again under the lock. */
#ifndef TARN_CENTRAL_CENTRAL_H
#define TARN_CENTRAL_CENTRAL_H

#include "central/bin.h"
#include "sync/lock.h"

/* Takes up to `count` blocks, and at least one unless memory has run out. Returns how many. */
size_t central_take(unsigned shard, size_t size_class, void **blocks, size_t count);

/* Returns blocks of one class and any shards, using the array as scratch. The result says that
 * they went to a large bin which is now mostly free. */
bool central_return(size_t size_class, void **blocks, size_t count);

/* Stops the program if a block of one of malloc's spans is marked as free. */
void central_check_live(const void *block);

/* Purges inside the spans that are not likely to be needed soon, if they hold a good part of the
 * heap. It stops after about `most` bytes. */
void central_hollow_surplus(size_t most);

/* Purges inside every span, and returns the bytes given back. */
size_t central_hollow_all(void);

/* About how much is free inside spans and has not been purged. It looks at every bin. */
size_t central_open_bytes(void);

/* For reading. Only a caller that holds every lock may look at more than its counts. */
struct bin *central_bin(unsigned shard, size_t size_class);

void central_each_lock(void (*action)(struct lock *));

/* Stops the program with the best account of a pointer that leads to no live block. */
COLD _Noreturn void misuse_unknown_block(const void *pointer);

#endif
