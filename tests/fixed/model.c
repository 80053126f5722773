/* The model of a fixed heap: a table of live blocks, each filled with a pattern of its own. */
#include "model.h"

enum { SLOTS = 96 };

typedef struct {
    unsigned char *bytes;
    size_t size; /* usable */
    unsigned char mark;
} slot;

typedef struct {
    tarn_fixed *heap;
    unsigned char *memory;
    size_t size, peak, refusals;
    bool guards;
    uint32_t seed;
    int failed_line;
    slot slots[SLOTS];
    size_t walked_live, walked_room; /* what the last walk found */
} model;

#define CLAIM(m, condition) claim(m, condition, __LINE__)

static bool claim(model *m, bool holds, int line) {
    if (!holds && !m->failed_line) m->failed_line = line;
    return holds;
}

static void on_error(tarn_fixed_error error, const void *address, void *context) {
    (void)address;
    CLAIM(context, error == TARN_FIXED_OK);
}

static bool holds(const unsigned char *bytes, size_t size, unsigned char first, unsigned step) {
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != (unsigned char)(first + i * step)) return false;
    return true;
}

static void adopt(model *m, slot *s, unsigned char *bytes, size_t size, size_t alignment) {
    if (!bytes) {
        m->refusals++;
        return;
    }
    *s = (slot){bytes, tarn_fixed_usable_size(m->heap, bytes), pick_below(&m->seed, 256)};
    CLAIM(m, m->guards ? s->size == size : s->size >= size && s->size < size + 64);
    CLAIM(m, (uintptr_t)bytes % alignment == 0 && (uintptr_t)bytes % _Alignof(max_align_t) == 0);
    CLAIM(m, bytes >= m->memory && bytes + s->size <= m->memory + m->size);
    for (size_t i = 0; i < s->size; i++) bytes[i] = (unsigned char)(s->mark + i * 7);
}

static void allocate(model *m, slot *s) {
    size_t largest = tarn_fixed_largest(m->heap), size = pick_size(&m->seed, m->size / 8);
    size_t kind = pick_below(&m->seed, 16), alignment = 1;
    unsigned char *bytes;
    if (kind == 0) size = largest;
    if (kind == 1) size = largest + 1;
    if (kind >= 12) {
        alignment <<= pick_below(&m->seed, 11);
        bytes = tarn_fixed_aligned_alloc(m->heap, alignment, size);
        CLAIM(m, bytes || size + alignment + 64 > largest);
    } else {
        bytes = kind == 2 ? tarn_fixed_calloc(m->heap, 1, size) : tarn_fixed_alloc(m->heap, size);
        CLAIM(m, (bytes != NULL) == (largest && size <= largest));
    }
    if (bytes && kind == 2) CLAIM(m, holds(bytes, size, 0, 0));
    if (bytes && kind != 2 && m->guards) CLAIM(m, holds(bytes, size, 0xCD, 0));
    adopt(m, s, bytes, size, alignment);
}

static void resize(model *m, slot *s) {
    size_t size = 1 + pick_size(&m->seed, m->size / 4), largest = tarn_fixed_largest(m->heap);
    unsigned char *bytes = tarn_fixed_realloc(m->heap, s->bytes, size);
    CLAIM(m, size > s->size || bytes == s->bytes);
    CLAIM(m, bytes || size > largest);
    if (bytes) CLAIM(m, holds(bytes, size < s->size ? size : s->size, s->mark, 7));
    if (bytes && m->guards && size > s->size)
        CLAIM(m, holds(bytes + s->size, size - s->size, 0xCD, 0));
    adopt(m, s, bytes, size, 1);
}

static void release(model *m, slot *s) {
    CLAIM(m, holds(s->bytes, s->size, s->mark, 7));
    tarn_fixed_free(m->heap, s->bytes);
    if (m->guards) CLAIM(m, holds(s->bytes, s->size, 0xDD, 0));
    s->bytes = NULL;
}

static int visit(void *block, size_t size, bool live, void *context) {
    model *m = context;
    if (!live) {
        if (size > m->walked_room) m->walked_room = size;
        return 0;
    }
    m->walked_live++;
    for (slot *s = m->slots; s < m->slots + SLOTS; s++)
        if (s->bytes == block) return s->size != size;
    return 1;
}

static void compare(model *m) {
    size_t live = 0, bytes = 0;
    for (slot *s = m->slots; s < m->slots + SLOTS; s++) {
        live += s->bytes != NULL;
        bytes += s->bytes ? s->size + sizeof(size_t) : 0;
    }
    m->walked_live = m->walked_room = 0;
    CLAIM(m, tarn_fixed_check(m->heap) == TARN_FIXED_OK);
    CLAIM(m, tarn_fixed_walk(m->heap, visit, m) == 0 && m->walked_live == live);

    /* The largest request is within one class of the largest free block. */
    size_t largest = tarn_fixed_largest(m->heap);
    CLAIM(m, largest <= m->walked_room && m->walked_room - largest <= (largest + 32) / 4);

    tarn_fixed_stats stats = tarn_fixed_get_stats(m->heap);
    CLAIM(m, stats.blocks == live && stats.refusals == m->refusals);
    CLAIM(m, m->guards ? stats.used >= bytes + 24 * live : stats.used == bytes);
    CLAIM(m, stats.peak >= m->peak && stats.peak >= stats.used && stats.peak <= stats.capacity);
    m->peak = stats.peak;
}

static int count_block(void *block, size_t size, bool live, void *context) {
    (void)block, (void)size;
    ++*(unsigned *)context;
    return live;
}

int model_run(unsigned char *memory, size_t size, unsigned buffers, bool guards, uint32_t seed,
              unsigned steps) {
    model m = {.memory = memory, .size = size, .guards = guards, .seed = seed};
    /* Each added buffer lies below the last and is as large as all before it, so the table moves.
     */
    size_t given = size >> (buffers - 1);
    unsigned added = 1;
    tarn_fixed_options options = {.on_error = on_error, .context = &m, .guards = guards};
    m.heap = tarn_fixed_init_with(memory + size - given, given, &options);
    if (!CLAIM(&m, m.heap != NULL)) return m.failed_line;

    for (unsigned step = 0; step < steps && !m.failed_line; step++) {
        if (added < buffers && step == added * 50) {
            CLAIM(&m, tarn_fixed_add(m.heap, memory + size - 2 * given, given) == 0);
            given *= 2;
            added++;
        }
        slot *s = &m.slots[pick_below(&m.seed, SLOTS)];
        if (!s->bytes)
            allocate(&m, s);
        else if (pick_below(&m.seed, 3) == 0)
            resize(&m, s);
        else
            release(&m, s);
        compare(&m);
    }

    for (slot *s = m.slots; s < m.slots + SLOTS; s++)
        if (s->bytes) release(&m, s);
    compare(&m);
    unsigned blocks = 0;
    CLAIM(&m, tarn_fixed_walk(m.heap, count_block, &blocks) == 0 && blocks == buffers);
    return m.failed_line;
}
