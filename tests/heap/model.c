/* Random calls on a private heap, against a model that knows every block. */
#include "support.h"

#include "heap/private.h"

enum { SLOTS = 1500, STEPS = 30000, STEPS_BETWEEN_CHECKS = 50 };

static struct slot {
    unsigned char *block, fill;
    size_t size;
    bool seen;
} slots[SLOTS];

static uint64_t seed;
static size_t refusals, largest;

static void check_invariants(tarn_heap *heap, size_t limit) {
    private_validate(heap);
    struct {
        size_t blocks, bytes;
    } live = {0};
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++) {
        live.blocks += slot->block != NULL;
        live.bytes += tarn_usable_size(slot->block);
    }
    tarn_heap_stats stats = tarn_heap_get_stats(heap);
    assert_int_equal(stats.blocks, live.blocks);
    assert_int_equal(stats.used, live.bytes);
    assert_in_range(stats.peak, max_size(stats.backing, largest), limit ? limit : SIZE_MAX);
    assert_int_equal(stats.refusals, refusals);
}

static void check_contents(const struct slot *slot, size_t size) {
    if (!size) return;
    assert_int_equal(slot->block[0], slot->fill);
    assert_true(memcmp(slot->block, slot->block + 1, size - 1) == 0);
}

static int see(void *block, size_t size, void *count) {
    struct slot *slot = slots;
    while (slot < slots + SLOTS - 1 && slot->block != block) slot++;
    assert_true(slot->block == block && !slot->seen);
    assert_int_equal(size, tarn_usable_size(block));
    slot->seen = true;
    ++*(size_t *)count;
    return 0;
}

static void check_walk(tarn_heap *heap) {
    size_t count = 0;
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++) slot->seen = false;
    assert_int_equal(tarn_heap_walk(heap, see, &count), 0);
    assert_int_equal(count, live_blocks(heap));
}

static size_t random_size(void) {
    static const size_t bounds[] = {30, 30, 200, 200, 200, 200, 1500, 6000};
    if (!random_below(&seed, 40))
        return random_below(&seed, random_below(&seed, 4) ? 50000 : 400000);
    return random_below(&seed, bounds[random_below(&seed, COUNT_OF(bounds))]);
}

static void *allocate(tarn_heap *heap, size_t size) {
    size_t way = random_below(&seed, 8), alignment = (size_t)1 << random_below(&seed, 15);
    void *block;
    if (way == 0) {
        block = tarn_heap_aligned_alloc(heap, alignment, size);
        assert_int_equal((uintptr_t)block % alignment, 0);
    } else if (way == 1) {
        block = tarn_heap_calloc(heap, size, 1);
        if (block) check_contents(&(struct slot){.block = block}, size);
    } else if (way == 2) {
        tarn_heap_use(heap);
        block = tarn_malloc(size);
        tarn_heap_use(NULL);
    } else {
        block = tarn_heap_alloc(heap, size);
    }
    return block;
}

static void step(tarn_heap *heap, struct slot *slot) {
    size_t size = random_size();
    if (slot->block) check_contents(slot, slot->size);
    if (slot->block && (!size || random_below(&seed, 4))) {
        size % 2 ? tarn_free(slot->block) : tarn_free_sized(slot->block, slot->size);
        slot->block = NULL;
        return;
    }
    unsigned char *old = slot->block, *block = old ? tarn_realloc(old, size) : allocate(heap, size);
    if (!block) {
        assert_int_equal(errno, ENOMEM);
        refusals++;
        return;
    }
    assert_int_equal((uintptr_t)block % 16, 0);
    assert_true(tarn_usable_size(block) >= size);
    slot->block = block;
    if (old) check_contents(slot, min_size(size, slot->size));
    slot->size = size;
    slot->fill = (unsigned char)random_next(&seed);
    memset(block, slot->fill, size);
    largest = max_size(largest, size);
}

static void run(size_t limit) {
    tarn_heap *heap = limited_heap(limit);
    seed = limit + 1;
    refusals = largest = 0;
    for (size_t i = 1; i <= STEPS; i++) {
        step(heap, &slots[random_below(&seed, SLOTS)]);
        if (i % STEPS_BETWEEN_CHECKS == 0) check_invariants(heap, limit);
        if (i % 3000 == 0) check_walk(heap);
        if (i % 4100 == 0) tarn_trim();
        if (i != STEPS / 3) continue;
        tarn_heap_clear(heap);
        memset(slots, 0, sizeof slots);
    }
    assert_int_equal(refusals > 0, limit > 0);
    size_t live = live_blocks(heap);
    assert_int_equal(tarn_heap_release(heap), live);
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++) {
        if (slot->block) check_contents(slot, slot->size);
        tarn_free(slot->block);
        slot->block = NULL;
    }
}

TEST(without_a_limit) { run(0); }
TEST(near_its_limit) { run(2 * MIB); }
TEST(at_its_limit) { run(200 * KIB); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_a_limit),
        cmocka_unit_test(near_its_limit),
        cmocka_unit_test(at_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
