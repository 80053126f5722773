#include "model.h"

#include "central/central.h"
#include "malloc/thread.h"
#include "page/purge.h"
#include "tcache/registry.h"

/* A block is marked all over up to this size. A larger one is marked here and there, and at its
 * end. */
#define DENSE_BYTES (4 * KIB)

static size_t next_marked(size_t offset) { return offset + (offset < MIB ? 4 * KIB : 128 * KIB); }

static void mark(struct model *model, struct held *slot, unsigned char *start, size_t asked) {
    *slot = (struct held){start, tarn_usable_size(start), 1 + random_below(&model->seed, 255)};
    assert_true(slot->size >= asked);
    assert_int_equal((uintptr_t)start % 16, 0);
    memset(start, slot->mark, min_size(slot->size, DENSE_BYTES));
    for (size_t at = DENSE_BYTES; at < slot->size; at = next_marked(at)) start[at] = slot->mark;
    start[slot->size - 1] = slot->mark;
}

/* Checks the marks in the first `size` bytes of the slot's block, which is now at `start`. */
static void check_marks(const struct held *slot, const unsigned char *start, size_t size) {
    assert_true(holds_only(start, slot->mark, min_size(size, DENSE_BYTES)));
    for (size_t at = DENSE_BYTES; at < size; at = next_marked(at))
        assert_int_equal(start[at], slot->mark);
    if (size == slot->size) assert_int_equal(start[size - 1], slot->mark);
}

static bool refused(struct model *model, const void *result) {
    if (result) return false;
    assert_true(model->may_refuse);
    assert_int_equal(errno, ENOMEM);
    model->refusals++;
    return true;
}

void model_allocate(struct model *model, struct held *slot, size_t size) {
    size_t kind = random_below(&model->seed, 16);
    size_t alignment = kind == 0 ? (size_t)1 << random_below(&model->seed, 18) : 1;
    bool zeroed = kind > 11;
    model_free(slot);
    errno = 0;
    unsigned char *start = kind == 0 ? tarn_aligned_alloc(alignment, size)
                           : zeroed  ? tarn_calloc(size, 1)
                                     : tarn_malloc(size);
    if (refused(model, start)) return;
    assert_int_equal((uintptr_t)start % alignment, 0);
    if (zeroed) assert_true(holds_only(start, 0, min_size(size, 8 * MIB)));
    mark(model, slot, start, size);
}

void model_resize(struct model *model, struct held *slot, size_t size) {
    errno = 0;
    unsigned char *start = tarn_realloc(slot->start, size);
    if (refused(model, start)) return;
    if (slot->start) check_marks(slot, start, min_size(size, slot->size));
    mark(model, slot, start, size);
}

void model_free(struct held *slot) {
    if (slot->start) check_marks(slot, slot->start, slot->size);
    errno = EDOM;
    tarn_free(slot->start);
    assert_int_equal(errno, EDOM);
    *slot = (struct held){0};
}

/* Mostly small, and often just around a power of two. */
static size_t draw_size(struct model *model) {
    uint64_t *seed = &model->seed;
    size_t odds = random_below(seed, 100);
    size_t most = odds < 70 ? 512 : odds < 93 ? 40 * KIB : odds < 99 ? MIB : model->largest;
    size_t size = 1 + random_below(seed, min_size(most, model->largest));
    if (random_below(seed, 4)) return size;
    return max_size(((size_t)1 << highest_bit(size)) + random_below(seed, 3) - 1, 1);
}

static void maintain(uint64_t *seed) {
    size_t kind = random_below(seed, 5);
    if (kind == 0) tarn_trim();
    if (kind == 1) purge_idle(1);
    if (kind == 2) purge_all(true);
    if (kind == 3) central_purge(PURGE_EVERYTHING, SIZE_MAX);
    if (kind == 4) tcaches_drain_all(self.cache);
}

/* Neighbouring slots, upwards or downwards, get blocks of one size or lose them. */
static void burst(struct model *model, size_t first, bool allocating) {
    size_t size = random_below(&model->seed, random_below(&model->seed, 4) ? 300 : 9000);
    size_t step = (size_t[]){1, 1, 3, MODEL_SLOTS - 1}[random_below(&model->seed, 4)];
    for (size_t i = random_below(&model->seed, 600); i--; first += step) {
        struct held *slot = &model->slots[first % MODEL_SLOTS];
        if (allocating)
            model_allocate(model, slot, size);
        else
            model_free(slot);
    }
}

void model_run(struct model *model, size_t steps) {
    while (steps--) {
        size_t odds = random_below(&model->seed, 1000);
        size_t index = random_below(&model->seed, MODEL_SLOTS);
        struct held *slot = &model->slots[index];
        if (odds < 4)
            maintain(&model->seed);
        else if (odds < 12)
            burst(model, index, odds % 2);
        else if (odds < 500)
            model_allocate(model, slot, draw_size(model));
        else if (odds < 650)
            model_resize(model, slot, draw_size(model));
        else if (odds < 750)
            model_resize(model, slot, min_size(slot->size + slot->size / 8 + 1, model->largest));
        else
            model_free(slot);
    }
}

void model_clear(struct model *model) {
    for (size_t i = 0; i < MODEL_SLOTS; i++) model_free(&model->slots[i]);
}

static int by_address(const void *a, const void *b) {
    const struct held *first = a, *second = b;
    return (first->start > second->start) - (first->start < second->start);
}

void model_check(struct model *models, size_t count) {
    struct held *live = malloc(count * sizeof models->slots);
    size_t total = 0;
    for (struct model *model = models; model < models + count; model++)
        for (struct held *slot = model->slots; slot < model->slots + MODEL_SLOTS; slot++) {
            if (!slot->start) continue;
            check_marks(slot, slot->start, slot->size);
            assert_int_equal(tarn_usable_size(slot->start), slot->size);
            live[total++] = *slot;
        }
    qsort(live, total, sizeof *live, by_address);
    for (size_t i = 1; i < total; i++)
        assert_true(live[i - 1].start + live[i - 1].size <= live[i].start);
    free(live);
    check_heap_holds(total);
}
