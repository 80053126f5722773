/* Memory for Tarn's own records. It lies apart from the heap, above guard pages, so that no
 * overflow of a block reaches it. */
#ifndef TARN_META_METADATA_H
#define TARN_META_METADATA_H

#include "sync/lock.h"

/* Lanes have a lock each. A shard uses the lane of its number; others may use any. */
enum { METADATA_LANES = 65, METADATA_SHARED = METADATA_LANES - 1 };

/* Records up to this size come from slabs, whose addresses stay mapped for ever. */
#define METADATA_SMALL (16 * KIB)

/* A zeroed record, aligned to a cache line if it is that large; or NULL. */
void *metadata_allocate(size_t size, unsigned lane);
void metadata_free(void *record, size_t size);

/* Calls `visit` with each range of addresses that holds metadata. The caller holds every lock. */
void metadata_each_range(void (*visit)(void *start, size_t size, void *context), void *context);

void metadata_each_lock(void (*action)(struct lock *));

/* How often the locks that all shards share have been taken. */
size_t metadata_shared_acquisitions(void);

#endif
