/* Small records come in powers of two, from slabs that each hold one size. An empty slab is purged.
 * Slabs are cut from the top of a mapping and lasting tables from its bottom, and mappings grow
 * with the total. Larger records get a mapping each.
 *
 *     mapping:  | guard | struct mapping | table | table | ...     ... | slab | slab |
 *     slab:     | struct slab | record | record | ...
 */
#include "meta/metadata.h"

#include "os/checker.h"
#include "os/memory.h"

#include <string.h>

#define SLAB_SIZE (64 * KIB)
#define FIRST_MAPPING (sizeof(struct leaf) + 6 * SLAB_SIZE) /* enough for a small program */
#define SLAB_HEADER ((size_t)2 * CACHE_LINE)
enum { SMALLEST_SHIFT = 5, SIZES = 10 };
_Static_assert(METADATA_SMALL == 1 << (SMALLEST_SHIFT + SIZES - 1), "the sizes end at the limit");

static struct slab_lists {
    _Alignas(CACHE_LINE) struct lock lock;
    struct list with_room[SIZES];
} slab_lists[METADATA_SHARED + 1];

struct slab {
    struct link link;
    struct slab_lists *lists;
    void *freed; /* a list through the records' first words */
    size_t untouched, live;
};
_Static_assert(sizeof(struct slab) <= SLAB_HEADER, "records start after the header");

struct mapping {
    struct link link;
    size_t size; /* of what follows the OS page that holds this */
};

static struct {
    struct lock lock;
    struct list mappings, empty_slabs;
    uintptr_t bottom, top; /* of the unused part of the newest mapping */
    size_t total;
} source = {.lock.rank = RANK_METADATA};

void metadata_start(void) {
    for (size_t i = 0; TARN_CHECKED && i < COUNT_OF(slab_lists); i++)
        slab_lists[i].lock.rank = RANK_METADATA;
}

static char *mapping_create(size_t size) {
    size_t header = 2 * os_page_size;
    char *guard = size <= PTRDIFF_MAX ? os_map(header + align_up(size, os_page_size), 0) : NULL;
    if (!guard) return NULL;
    os_protect(guard, os_page_size, false);
    struct mapping *mapping = (struct mapping *)(guard + os_page_size);
    mapping->size = align_up(size, os_page_size);
    lock_acquire(&source.lock);
    list_push_front(&source.mappings, &mapping->link);
    lock_release(&source.lock);
    return guard + header;
}

static void mapping_destroy(char *start) {
    struct mapping *mapping = (struct mapping *)(start - os_page_size);
    size_t size = mapping->size, header = 2 * os_page_size;
    lock_acquire(&source.lock);
    list_remove(&source.mappings, &mapping->link);
    lock_release(&source.lock);
    if (!os_unmap(start - header, header + size)) os_purge(start, size);
}

/* Returns with the lock held and `size` bytes unused, or fails without it. */
static bool source_lock_with_room(size_t size) {
    lock_acquire(&source.lock);
    while (excess_over(source.top, source.bottom) < size) {
        size_t least = size + SLAB_SIZE;
        size_t growth =
            max_size(least, source.total ? clamp_size(source.total / 2, 4 * SLAB_SIZE, 64 * MIB)
                                         : FIRST_MAPPING);
        lock_release(&source.lock);
        char *start = mapping_create(growth);
        if (!start) start = mapping_create(growth = least);
        if (!start) return false;
        lock_acquire(&source.lock);
        if (excess_over(source.top, source.bottom) < size) {
            source.bottom = (uintptr_t)start;
            source.top = align_down(source.bottom + growth, SLAB_SIZE);
            source.total += growth;
            os_checker_ignore_races(start, growth);
        } else { /* another thread was quicker */
            lock_release(&source.lock);
            mapping_destroy(start);
            lock_acquire(&source.lock);
        }
    }
    return true;
}

void *metadata_allocate_lasting(size_t size) {
    size = align_up(size, 4 * KIB);
    if (!source_lock_with_room(size)) return NULL;
    void *table = (void *)source.bottom;
    source.bottom += size;
    lock_release(&source.lock);
    return table;
}

static struct slab *slab_create(struct slab_lists *lists) {
    lock_acquire(&source.lock);
    struct slab *slab = list_pop(&source.empty_slabs);
    lock_release(&source.lock);
    if (!slab) {
        if (!source_lock_with_room(SLAB_SIZE)) return NULL;
        slab = (struct slab *)(source.top -= SLAB_SIZE);
        lock_release(&source.lock);
    }
    *slab = (struct slab){.lists = lists, .untouched = SLAB_HEADER};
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

void *metadata_allocate(size_t size, unsigned shard) {
    if (size > METADATA_SMALL) return mapping_create(size);
    struct slab_lists *lists = &slab_lists[shard];
    unsigned index = size_index(size);
    struct list *slabs = &lists->with_room[index];

    lock_acquire(&lists->lock);
    struct slab *slab = (struct slab *)slabs->first;
    if (!slab) {
        lock_release(&lists->lock);
        if (!(slab = slab_create(lists))) return NULL;
        lock_acquire(&lists->lock);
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
    lock_release(&lists->lock);
    return memset(record, 0, size);
}

void metadata_free(void *record, size_t size) {
    if (size > METADATA_SMALL) {
        mapping_destroy(record);
        return;
    }
    struct slab *slab = (struct slab *)align_down((uintptr_t)record, SLAB_SIZE);
    struct slab_lists *lists = slab->lists;
    unsigned index = size_index(size);
    struct list *slabs = &lists->with_room[index];

    lock_acquire(&lists->lock);
    if (slab_is_full(slab, index)) list_push_back(slabs, &slab->link);
    *(void **)record = slab->freed;
    slab->freed = record;
    bool surplus = --slab->live == 0 && slabs->first != slabs->last;
    if (surplus) list_remove(slabs, &slab->link);
    lock_release(&lists->lock);
    if (surplus) slab_destroy(slab);
}

void metadata_each_range(void (*visit)(void *start, size_t size, void *context), void *context) {
    for (struct link *link = source.mappings.first; link; link = link->next)
        visit(link, os_page_size + ((struct mapping *)link)->size, context);
}

void metadata_each_lock(void (*action)(struct lock *)) {
    for (size_t i = 0; i < COUNT_OF(slab_lists); i++) action(&slab_lists[i].lock);
    action(&source.lock);
}

size_t metadata_shared_acquisitions(void) {
    return load_relaxed(&source.lock.acquisitions) +
           load_relaxed(&slab_lists[METADATA_SHARED].lock.acquisitions);
}
