#include "profile/samples.h"

#include "central/central.h"
#include "heap/private.h"
#include "malloc/thread.h"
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

static uintptr_t key_of(const void *block) {
    return align_down((uint32_t)(uintptr_t)block, BLOCK_ALIGNMENT);
}

static void mark(const void *block, bool marked) {
    _Atomic uint8_t *byte = &samples.marks[mark_byte(block)];
    unsigned others = load_relaxed(byte) & ~mark_bit(block);
    store_relaxed(byte, (uint8_t)(marked ? others | mark_bit(block) : others));
}

static size_t site_size(size_t depth) { return sizeof(struct site) + depth * sizeof(void *); }

static struct site *site_for(uintptr_t hash, const struct label *label, void *const *frames,
                             size_t depth) {
    if (!table_make_room(&samples.sites)) return NULL;
    for (struct table_node *node = *table_bucket(&samples.sites, hash); node; node = node->next) {
        struct site *site = (struct site *)node;
        if (node->key == hash && site->depth == depth && site->label.kind == label->kind &&
            strcmp(site->label.name, label->name) == 0 &&
            memcmp(site->frames, frames, depth * sizeof *frames) == 0)
            return site;
    }
    struct site *site = metadata_allocate(site_size(depth), LANE);
    if (!site) return NULL;
    site->node.key = hash;
    site->label = *label;
    site->depth = depth;
    memcpy(site->frames, frames, depth * sizeof *frames);
    table_insert(&samples.sites, &site->node);
    return site;
}

static void watch(const struct sample *sample, bool watched) {
    if (!sample->owner && tag_is_small(page_tag(page_of(sample->block))))
        central_watch(sample->block, watched);
}

static struct sample *sample_at(const struct link *link) {
    return (void *)((char *)link - offsetof(struct sample, link));
}

static struct list *list_of(const struct sample *sample) {
    return sample->owner ? &sample->owner->samples : sample->heap ? heap_list(sample->heap) : NULL;
}

/* An arena's sample comes back only for a last look at the heap, and those of a pool all have one
 * serial. So the lists stay in order. */
static void attach(struct sample *sample) {
    sample->node.key = key_of(sample->block);
    table_insert(&samples.blocks, &sample->node);
    mark(sample->block, true);
    watch(sample, true);
    add_relaxed(&samples.bytes, sample_bytes(sample));
    if (list_of(sample)) list_push_back(list_of(sample), &sample->link);
}

static void detach(struct sample *sample) {
    table_remove(&samples.blocks, &sample->node);
    watch(sample, false);
    mark(sample->block, table_find(&samples.blocks, sample->node.key));
    subtract_relaxed(&samples.bytes, sample_bytes(sample));
    if (list_of(sample)) list_remove(list_of(sample), &sample->link);
}

static void drop(struct sample *sample) {
    struct site *site = sample->site;
    metadata_free(sample, sizeof *sample);
    if (--site->samples) return;
    table_remove(&samples.sites, &site->node);
    metadata_free(site, site_size(site->depth));
}

static struct label label_of(const struct sample *sample) {
    struct label label = {0};
    if (sample->owner) return sample->owner->label;
    if (!sample->heap) return label;
    label.kind = "heap";
    memcpy(label.name, sample->heap->owner.name, sizeof label.name);
    return label;
}

void sample_add(const struct sample *picked, void *const *frames, size_t depth) {
    struct sample *sample = metadata_allocate(sizeof *sample, LANE);
    if (!sample) return;
    *sample = *picked;
    if (!sample->owner) sample->heap = private_heap_of(sample->block);
    struct label label = label_of(sample);
    uint64_t hash = stack_hash(frames, depth);
    for (const char *letter = label.name; *letter; letter++)
        hash = stack_hash_add(hash, (unsigned char)*letter);

    lock_acquire(&samples.lock);
    bool room = table_make_room(&samples.blocks);
    struct site *site = sample->site =
        room ? site_for((uintptr_t)hash, &label, frames, depth) : NULL;
    if (site) {
        site->samples++;
        attach(sample);
    }
    lock_release(&samples.lock);
    if (!site) metadata_free(sample, sizeof *sample);
}

struct sample *sample_detach(const struct sampled_owner *owner, const void *block) {
    lock_acquire(&samples.lock);
    struct sample *sample = (struct sample *)table_find(&samples.blocks, key_of(block));
    while (sample && (sample->block != block || sample->owner != owner))
        sample = (struct sample *)sample->node.next;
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

size_t samples_bytes_of_heap(struct tarn_heap *heap) {
    size_t bytes = 0;
    lock_acquire(&samples.lock);
    for (struct link *link = heap_list(heap)->first; link; link = link->next)
        if (sample_at(link)->heap == heap) bytes += sample_bytes(sample_at(link));
    lock_release(&samples.lock);
    return bytes;
}

void samples_drop_heap(struct tarn_heap *heap) {
    lock_acquire(&samples.lock);
    for (struct link *link = heap_list(heap)->first, *next; link; link = next) {
        struct sample *sample = sample_at(link);
        next = link->next;
        if (sample->heap != heap) continue;
        detach(sample);
        drop(sample);
    }
    lock_release(&samples.lock);
}

struct sampled_owner *sampled_owner_make(const char *kind, const char *name) {
    struct sampled_owner *owner = metadata_allocate(sizeof *owner, thread_shard());
    if (!owner) return NULL;
    owner->label.kind = kind;
    if (name) memcpy(owner->label.name, name, strnlen(name, sizeof owner->label.name - 1));
    return owner;
}

void sampled_owner_free(struct sampled_owner *owner) { metadata_free(owner, sizeof *owner); }

/* Only the owner's users change its list, so an arena's reset seldom needs the lock. */
size_t samples_bytes_after(const struct sampled_owner *owner, uint64_t serial) {
    size_t bytes = 0;
    for (const struct link *link = owner->samples.last; link && sample_at(link)->serial > serial;
         link = link->previous)
        bytes += max_size(sample_bytes(sample_at(link)), 1);
    return bytes;
}

void samples_drop_after(struct sampled_owner *owner, uint64_t serial) {
    lock_acquire(&samples.lock);
    while (owner->samples.last && sample_at(owner->samples.last)->serial > serial) {
        struct sample *sample = sample_at(owner->samples.last);
        detach(sample);
        drop(sample);
    }
    lock_release(&samples.lock);
}
