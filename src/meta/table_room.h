/* Buckets for the tables of base/table.h, from metadata. */
#ifndef TARN_META_TABLE_ROOM_H
#define TARN_META_TABLE_ROOM_H

#include "base/bits.h"
#include "base/table.h"
#include "meta/metadata.h"

/* Comes before an insertion. A table that cannot grow gets longer chains, so this fails only if
 * there are no buckets at all. */
static inline bool table_make_room(struct table *table) {
    enum { FIRST_BUCKETS = 256 };
    struct table old = *table;
    if (old.count < old.capacity) return true;
    size_t capacity = max_size(2 * old.capacity, FIRST_BUCKETS);
    struct table_node **buckets = metadata_allocate(capacity * sizeof *buckets, METADATA_SHARED);
    if (!buckets) return old.capacity;
    table_rehash(table, buckets, capacity);
    if (old.buckets) metadata_free(old.buckets, old.capacity * sizeof *buckets);
    return true;
}

#endif
