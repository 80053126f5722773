/* A trace is found by its 64-bit hash alone, in a table that is read without a lock. A table that
 * has been outgrown therefore stays, which costs as much again as the current one. */
#include "debug/trace.h"

#include "base/bits.h"
#include "meta/metadata.h"

#include <string.h>

#define CHUNK_BYTES MIB

struct index {
    size_t capacity;
    struct slot {
        uint64_t hash;
        _Atomic uint32_t number;
    } slots[];
};

struct lock traces_lock;
static _Atomic(struct index *) current;
static size_t count;

/* A trace's number is its position in the chunks, as if they were one. */
static char *chunks[1024];
static size_t position = sizeof(struct trace);

const struct trace *trace_of(uint32_t number) {
    static const struct trace empty;
    return number ? (struct trace *)(chunks[number / CHUNK_BYTES] + number % CHUNK_BYTES) : &empty;
}

/* The slot with this hash, or the empty one where it belongs. */
ALWAYS_INLINE struct slot *probe(struct index *index, uint64_t hash, uint32_t *number) {
    for (size_t i = (size_t)(hash >> 32);; i++) {
        struct slot *slot = &index->slots[i & (index->capacity - 1)];
        *number = atomic_load_explicit(&slot->number, memory_order_acquire);
        if (!*number || slot->hash == hash) return slot;
    }
}

static void enter(struct index *index, uint64_t hash, uint32_t number) {
    struct slot *slot = probe(index, hash, &(uint32_t){0});
    slot->hash = hash;
    atomic_store_explicit(&slot->number, number, memory_order_release);
}

static struct index *index_with_room(void) {
    struct index *old = load_relaxed(&current), *index;
    if (old && count < old->capacity / 2) return old;
    size_t capacity = old ? 2 * old->capacity : 4096;
    index = metadata_allocate(sizeof *index + capacity * sizeof(struct slot), METADATA_SHARED);
    if (!index) return NULL;
    index->capacity = capacity;
    for (size_t i = 0; old && i < old->capacity; i++)
        if (old->slots[i].number) enter(index, old->slots[i].hash, old->slots[i].number);
    atomic_store_explicit(&current, index, memory_order_release);
    return index;
}

static uint32_t store(void *const *frames, size_t depth, const char *note) {
    size_t note_size = note ? strlen(note) + 1 : 0;
    size_t size =
        align_up(sizeof(struct trace) + depth * sizeof *frames + note_size, sizeof *frames);
    if (position % CHUNK_BYTES + size > CHUNK_BYTES) position = align_up(position, CHUNK_BYTES);
    if (position / CHUNK_BYTES == COUNT_OF(chunks)) return 0;
    char **chunk = &chunks[position / CHUNK_BYTES];
    if (!*chunk) *chunk = metadata_allocate(CHUNK_BYTES, METADATA_SHARED);
    if (!*chunk) return 0;

    struct trace *trace = (struct trace *)(*chunk + position % CHUNK_BYTES);
    trace->depth = depth;
    memcpy((void *)trace->frames, (const void *)frames, depth * sizeof *frames);
    if (note) trace->note = memcpy((void *)(trace->frames + depth), note, note_size);
    position += size;
    count++;
    return (uint32_t)(position - size);
}

static NOINLINE uint32_t add(uint64_t hash, void *const *frames, size_t depth, const char *note) {
    uint32_t number = 0;
    lock_acquire(&traces_lock);
    struct index *index = index_with_room();
    if (index) probe(index, hash, &number);
    if (index && !number && (number = store(frames, depth, note))) enter(index, hash, number);
    lock_release(&traces_lock);
    return number;
}

static uint32_t intern(void *const *frames, size_t depth, const char *note) {
    uint64_t hash = stack_hash(frames, depth);
    for (const char *letter = note; letter && *letter; letter++)
        hash = stack_hash_add(hash, (unsigned char)*letter);
    struct index *index = atomic_load_explicit(&current, memory_order_acquire);
    uint32_t number = 0;
    if (likely(index)) probe(index, hash, &number);
    return likely(number) ? number : add(hash, frames, depth, note);
}

uint32_t trace_intern(void *const *frames, size_t depth) { return intern(frames, depth, NULL); }

uint32_t trace_with_note(uint32_t number, const char *note) {
    return intern(trace_of(number)->frames, trace_of(number)->depth, note);
}
