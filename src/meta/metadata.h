/* Memory for Tarn's own records. It lies apart from the heap, above guard pages, so that no
 * overflow of a block reaches it. These calls may map or purge, which they do outside their locks.
 */
#ifndef TARN_META_METADATA_H
#define TARN_META_METADATA_H

#include "meta/page_map.h"
#include "sync/lock.h"

/* Each shard has slabs of its own. This stands for none in particular. */
enum { METADATA_SHARED = MOST_SHARDS };

/* Records up to this size come from slabs, whose addresses stay mapped for ever. */
#define METADATA_SMALL (16 * KIB)

void metadata_start(void);

/* A zeroed record, aligned to a cache line if it is that large; or NULL. */
void *metadata_allocate(size_t size, unsigned shard);
void metadata_free(void *record, size_t size);

/* A zeroed table that is never freed, or NULL. Only the parts that are used become resident. */
void *metadata_allocate_lasting(size_t size);

/* Calls `visit` with each range of addresses that holds metadata. The caller holds every lock. */
void metadata_each_range(void (*visit)(void *start, size_t size, void *context), void *context);

void metadata_each_lock(void (*action)(struct lock *));

/* How often the locks that all shards share have been taken. */
size_t metadata_shared_acquisitions(void);

#endif
