#include "profile/samples.h"

#include "central/central.h"
#include "heap/private.h"
#include "meta/metadata.h"
#include "meta/table_room.h"
#include "os/stack.h"

#include <string.h>

enum { HEAP_LISTS = 251, LANE = METADATA_SHARED };

struct samples samples;

/* The samples of private heaps, so that clearing one need not search them all. */
static struct list *heap_list(const struct tarn_heap *heap) {
    static struct list lists[HEAP_LISTS];
    return &lists[(uintptr_t)heap % HEAP_LISTS];
}

bool samples_start(void) {
    samples.marks = metadata_allocate(MARK_BYTES, LANE);
    return samples.marks;
}

static uintptr_t key_of(const void *block) { return (uint32_t)(uintptr_t)block; }

static void mark(const void *block, bool marked) {
    _Atomic uint8_t *byte = &samples.marks[mark_byte(block)];
    unsigned others = load_relaxed(byte) & ~mark_bit(block);
    store_relaxed(byte, (uint8_t)(marked ? others | mark_bit(block) : others));
}

static size_t site_size(size_t depth) { return sizeof(struct site) + depth * sizeof(void *); }

static struct site *site_for(uintptr_t hash, void *const *frames, size_t depth) {
    if (!table_make_room(&samples.sites)) return NULL;
    for (struct table_node *node = *table_bucket(&samples.sites, hash); node; node = node->next) {
        struct site *site = (struct site *)node;
        if (node->key == hash && site->depth == depth &&
            memcmp(site->frames, frames, depth * sizeof *frames) == 0)
            return site;
    }
    struct site *site = metadata_allocate(site_size(depth), LANE);
    if (!site) return NULL;
    site->node.key = hash;
    site->depth = depth;
    memcpy(site->frames, frames, depth * sizeof *frames);
    table_insert(&samples.sites, &site->node);
    return site;
}

static void watch(const void *block, bool watched) {
    if (tag_is_small(page_tag(page_of(block)))) central_watch(block, watched);
}

static void attach(struct sample *sample) {
    table_insert(&samples.blocks, &sample->node);
    mark(sample->block, true);
    watch(sample->block, true);
    if (sample->heap) list_push_back(heap_list(sample->heap), &sample->heap_link);
}

static void detach(struct sample *sample) {
    table_remove(&samples.blocks, &sample->node);
    watch(sample->block, false);
    mark(sample->block, table_find(&samples.blocks, sample->node.key));
    if (sample->heap) list_remove(heap_list(sample->heap), &sample->heap_link);
}

static void drop(struct sample *sample) {
    struct site *site = sample->site;
    metadata_free(sample, sizeof *sample);
    if (--site->samples) return;
    table_remove(&samples.sites, &site->node);
    metadata_free(site, site_size(site->depth));
}

void sample_add(void *block, double weight, void *const *frames, size_t depth) {
    struct sample *sample = metadata_allocate(sizeof *sample, LANE);
    if (!sample) return;
    uintptr_t hash = (uintptr_t)stack_hash(frames, depth);
    lock_acquire(&samples.lock);
    struct site *site = table_make_room(&samples.blocks) ? site_for(hash, frames, depth) : NULL;
    if (site) {
        *sample = (struct sample){.node.key = key_of(block),
                                  .block = block,
                                  .site = site,
                                  .weight = weight,
                                  .heap = private_heap_of(block)};
        site->samples++;
        attach(sample);
    }
    lock_release(&samples.lock);
    if (!site) metadata_free(sample, sizeof *sample);
}

struct sample *sample_detach(const void *block) {
    lock_acquire(&samples.lock);
    struct sample *sample = (struct sample *)table_find(&samples.blocks, key_of(block));
    while (sample && sample->block != block) sample = (struct sample *)sample->node.next;
    if (sample) detach(sample);
    lock_release(&samples.lock);
    return sample;
}

void sample_attach(struct sample *sample) {
    lock_acquire(&samples.lock);
    attach(sample);
    lock_release(&samples.lock);
}

void sample_drop(struct sample *sample) {
    lock_acquire(&samples.lock);
    drop(sample);
    lock_release(&samples.lock);
}

void samples_drop_heap(struct tarn_heap *heap) {
    lock_acquire(&samples.lock);
    for (struct link *link = heap_list(heap)->first, *next; link; link = next) {
        struct sample *sample = (void *)((char *)link - offsetof(struct sample, heap_link));
        next = link->next;
        if (sample->heap != heap) continue;
        detach(sample);
        drop(sample);
    }
    lock_release(&samples.lock);
}
