/* Small records come in powers of two, from slabs that each hold one size. Slabs are cut from
 * mappings that grow with the total, and an empty slab is purged. Larger records get a mapping.
 *
 *     mapping:  | guard | struct mapping | slab | slab | ...
 *     slab:     | struct slab | record | record | ...
 */
#include "meta/metadata.h"

#include "base/bits.h"
#include "base/list.h"
#include "os/memory.h"

#include <string.h>

#define SLAB_SIZE (64 * KIB)
#define SLAB_HEADER ((size_t)2 * CACHE_LINE)
enum { SMALLEST_SHIFT = 5, SIZES = 10 };
_Static_assert(METADATA_SMALL == 1 << (SMALLEST_SHIFT + SIZES - 1), "the sizes end at the limit");

struct lane {
    _Alignas(CACHE_LINE) struct lock lock;
    struct list slabs[SIZES]; /* those with room */
};

struct slab {
    struct link link;
    struct lane *lane;
    void *freed; /* a list through the records' first words */
    size_t untouched, live;
};
_Static_assert(sizeof(struct slab) <= SLAB_HEADER, "records start after the header");

struct mapping {
    struct link link;
    size_t size; /* of what follows the OS page that holds this */
};

static struct lane lanes[METADATA_LANES];

static struct {
    struct lock lock;
    struct list mappings, empty_slabs;
    char *next_slab, *end;
    size_t slab_bytes;
} source;

static void *mapping_create(size_t size) {
    size_t header = 2 * os_page_size;
    char *guard = size <= PTRDIFF_MAX ? os_map(header + align_up(size, os_page_size), 0) : NULL;
    if (!guard) return NULL;
    os_protect(guard, os_page_size, false);
    struct mapping *mapping = (struct mapping *)(guard + os_page_size);
    mapping->size = align_up(size, os_page_size);
    list_push_front(&source.mappings, &mapping->link);
    return guard + header;
}

static void mapping_destroy(char *start) {
    struct mapping *mapping = (struct mapping *)(start - os_page_size);
    size_t size = mapping->size, header = 2 * os_page_size;
    list_remove(&source.mappings, &mapping->link);
    if (!os_unmap(start - header, header + size)) os_purge(start, size);
}

static bool source_grow(size_t size) {
    char *start = mapping_create(size + SLAB_SIZE);
    if (!start) return false;
    source.next_slab = (char *)align_up((uintptr_t)start, SLAB_SIZE);
    source.end = source.next_slab + size;
    source.slab_bytes += size;
    return true;
}

static struct slab *slab_create(struct lane *lane) {
    lock_acquire(&source.lock);
    struct slab *slab = list_pop(&source.empty_slabs);
    size_t growth = align_up(clamp_size(source.slab_bytes / 2, MIB, 64 * MIB), SLAB_SIZE);
    if (!slab && (source.next_slab < source.end || source_grow(growth) || source_grow(SLAB_SIZE))) {
        slab = (struct slab *)source.next_slab;
        source.next_slab += SLAB_SIZE;
    }
    lock_release(&source.lock);
    if (slab) *slab = (struct slab){.lane = lane, .untouched = SLAB_HEADER};
    return slab;
}

static void slab_destroy(struct slab *slab) {
    if (os_page_size < SLAB_SIZE) os_purge((char *)slab + os_page_size, SLAB_SIZE - os_page_size);
    lock_acquire(&source.lock);
    list_push_front(&source.empty_slabs, &slab->link);
    lock_release(&source.lock);
}

static unsigned size_index(size_t size) {
    return highest_bit(excess_over(size, 1) >> (SMALLEST_SHIFT - 1) | 1);
}

static size_t index_size(unsigned index) { return (size_t)1 << (index + SMALLEST_SHIFT); }

static bool slab_is_full(const struct slab *slab, unsigned index) {
    return !slab->freed && slab->untouched + index_size(index) > SLAB_SIZE;
}

static void *lane_allocate(struct lane *lane, unsigned index) {
    struct list *slabs = &lane->slabs[index];
    struct slab *slab = (struct slab *)slabs->first;
    if (!slab) {
        slab = slab_create(lane);
        if (!slab) return NULL;
        list_push_front(slabs, &slab->link);
    }
    void *record = slab->freed;
    if (record) {
        slab->freed = *(void **)record;
    } else {
        record = (char *)slab + slab->untouched;
        slab->untouched += index_size(index);
    }
    slab->live++;
    if (slab_is_full(slab, index)) list_remove(slabs, &slab->link);
    return record;
}

void *metadata_allocate(size_t size, unsigned lane) {
    struct lock *lock = size > METADATA_SMALL ? &source.lock : &lanes[lane].lock;
    lock_acquire(lock);
    void *record = size > METADATA_SMALL ? mapping_create(size)
                                         : lane_allocate(&lanes[lane], size_index(size));
    lock_release(lock);
    return record && size <= METADATA_SMALL ? memset(record, 0, size) : record;
}

void metadata_free(void *record, size_t size) {
    if (size > METADATA_SMALL) {
        lock_acquire(&source.lock);
        mapping_destroy(record);
        lock_release(&source.lock);
        return;
    }
    struct slab *slab = (struct slab *)align_down((uintptr_t)record, SLAB_SIZE);
    struct lane *lane = slab->lane;
    unsigned index = size_index(size);
    struct list *slabs = &lane->slabs[index];

    lock_acquire(&lane->lock);
    if (slab_is_full(slab, index)) list_push_back(slabs, &slab->link);
    *(void **)record = slab->freed;
    slab->freed = record;
    if (--slab->live == 0 && slabs->first != slabs->last) {
        list_remove(slabs, &slab->link);
        slab_destroy(slab);
    }
    lock_release(&lane->lock);
}

void metadata_each_range(void (*visit)(void *start, size_t size, void *context), void *context) {
    for (struct link *link = source.mappings.first; link; link = link->next)
        visit(link, os_page_size + ((struct mapping *)link)->size, context);
}

void metadata_each_lock(void (*action)(struct lock *)) {
    for (size_t lane = 0; lane < METADATA_LANES; lane++) action(&lanes[lane].lock);
    action(&source.lock);
}

size_t metadata_shared_acquisitions(void) {
    return load_relaxed(&source.lock.acquisitions) +
           load_relaxed(&lanes[METADATA_SHARED].lock.acquisitions);
}
