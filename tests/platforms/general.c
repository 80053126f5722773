/* The general allocator, where it leans on the system: pages, address space and threads. */
#include "pattern.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <tarn/malloc.h>

static size_t random_size(uint64_t *seed) {
    size_t most = (size_t)8 << random_below(seed, random_below(seed, 50) ? 11 : 18);
    return sizeof(size_t) + random_below(seed, most);
}

static _Atomic(size_t *) slots[2000];

static size_t *mark(size_t *block, size_t size) {
    assert_non_null(block);
    assert_aligned(block, 16);
    assert_true(tarn_usable_size(block) >= size);
    fill(block, size, size);
    *block = size;
    return block;
}

static void discard(size_t *block) {
    if (block) assert_filled(block + 1, *block - sizeof *block, *block);
    tarn_free(block);
}

static void *churn(void *start) {
    uint64_t seed = (uintptr_t)start;
    for (int step = 0; step < 20000; step++) {
        _Atomic(size_t *) *slot = &slots[random_below(&seed, COUNT_OF(slots))];
        size_t size = random_size(&seed), *block = atomic_exchange(slot, NULL);
        if (block && step % 2) {
            size_t before = *block, kept = before < size ? before : size;
            block = tarn_realloc(block, size);
            assert_filled(block + 1, kept - sizeof *block, before);
        } else {
            discard(block);
            block = tarn_calloc(1, size);
            assert_zeroed(block, size);
        }
        discard(atomic_exchange(slot, mark(block, size)));
        if (step % 2500 == 0) tarn_trim();
    }
    return NULL;
}

TEST(threads_pass_blocks_around) {
    pthread_t threads[4];
    for (uintptr_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, (void *)i), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
    for (size_t i = 0; i < COUNT_OF(slots); i++) discard(slots[i]);
}

TEST(every_alignment_is_met) {
    for (size_t alignment = 1; alignment <= 64 * MIB; alignment *= 2) {
        void *block = fill(tarn_aligned_alloc(alignment, 100), 100, 0);
        assert_aligned(block, alignment);
        tarn_free(block);
    }
}

/* With large OS pages, survivors share one with free blocks. */
TEST(a_trim_spares_survivors) {
    static void *blocks[4000];
    for (size_t size = 3000; size < 50000; size *= 4) {
        size_t count = 12000000 / size;
        for (size_t i = 0; i < count; i++) blocks[i] = fill(tarn_malloc(size), size, i);
        for (size_t i = 0; i < count; i++)
            if (i % 97) tarn_free(blocks[i]);
        assert_true(tarn_trim() > 0);
        for (size_t i = 0; i < count; i += 97) {
            assert_filled(blocks[i], size, i);
            tarn_free(blocks[i]);
        }
    }
}

TEST(a_huge_block_grows_past_others) {
    void *block = fill(tarn_malloc(MIB), MIB, 0), *obstacles[7];
    for (size_t i = 0, size = MIB; i < COUNT_OF(obstacles); i++, size *= 2) {
        obstacles[i] = tarn_malloc(size);
        block = tarn_realloc(block, 2 * size);
        assert_non_null(block);
        assert_filled(block, size, 0);
        fill((char *)block + size, size, 0);
    }
    tarn_free(block);
    for (size_t i = 0; i < COUNT_OF(obstacles); i++) tarn_free(obstacles[i]);
    block = tarn_calloc(64, MIB);
    assert_zeroed(block, 64 * MIB);
    tarn_free(block);
}

TEST(impossible_sizes_fail) {
    const size_t sizes[] = {SIZE_MAX, SIZE_MAX - 4096, SIZE_MAX / 2 + 1};
    void *block = tarn_malloc(MIB);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        errno = 0;
        assert_null(tarn_malloc(sizes[i]));
        assert_int_equal(errno, ENOMEM);
        assert_null(tarn_calloc(2, sizes[i]));
        assert_null(tarn_aligned_alloc(MIB, sizes[i]));
        assert_null(tarn_realloc(block, sizes[i]));
    }
    tarn_free(block);
}

/* The blocks are not touched. What is freed must serve other sizes. */
TEST(a_small_address_space_fills_and_recovers) {
    static void *blocks[4096 * 4];
    const size_t sizes[] = {128 * MIB, 16 * MIB, 256 * KIB, 100 * MIB, MIB};
    for (size_t round = 0; sizeof(void *) == 4 && round < COUNT_OF(sizes); round++) {
        size_t count = 0;
        while ((blocks[count] = tarn_malloc(sizes[round]))) count++;
        assert_int_equal(errno, ENOMEM);
        assert_true(count * sizes[round] > 2500 * MIB);
        for (size_t i = 0; i < count; i++) assert_true(tarn_owns(blocks[i]));
        while (count) tarn_free(blocks[--count]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_pass_blocks_around),
        cmocka_unit_test(every_alignment_is_met),
        cmocka_unit_test(a_trim_spares_survivors),
        cmocka_unit_test(a_huge_block_grows_past_others),
        cmocka_unit_test(impossible_sizes_fail),
        cmocka_unit_test(a_small_address_space_fills_and_recovers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
