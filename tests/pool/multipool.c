/* What <tarn/multipool.h> promises, call by call. */
#include "support/test.h"

#include <tarn/tarn.h>

#include <errno.h>
#include <string.h>

#define OPTIONS(...) (&(tarn_multipool_options){__VA_ARGS__})

static void *blocks[140000];

TEST(bad_arguments_are_refused) {
    assert_fails(tarn_multipool_create(OPTIONS(.max_size = 1025)), EINVAL);
    assert_fails(tarn_multipool_create(OPTIONS(.reserved[0] = 1)), EINVAL);
    tarn_multipool *pool = tarn_multipool_create(NULL);
    for (size_t size = 8; size <= 128; size += 8) assert_non_null(tarn_multipool_alloc(pool, size));
    assert_fails(tarn_multipool_alloc(pool, 0), EINVAL);
    assert_fails(tarn_multipool_aligned_alloc(pool, 0, 8), EINVAL);
    assert_fails(tarn_multipool_aligned_alloc(pool, 24, 8), EINVAL);
    assert_fails(tarn_multipool_alloc(pool, SIZE_MAX), ENOMEM);
    assert_fails(tarn_multipool_aligned_alloc(pool, 64, SIZE_MAX - 8), ENOMEM);
    assert_fails(tarn_multipool_aligned_alloc(pool, SIZE_MAX / 2 + 1, 8), ENOMEM);
    for (size_t size = 0; size < 300; size++) tarn_multipool_free(pool, NULL, size);
    assert_int_equal(tarn_multipool_get_stats(pool).blocks, 16);
    tarn_multipool_destroy(pool);
    tarn_multipool_destroy(NULL);
}

TEST(classes_step_by_eight_up_to_the_largest) {
    static const size_t largest[] = {0, 8, 64, 256, 1024};
    for (size_t i = 0; i < COUNT_OF(largest); i++) {
        tarn_multipool *pool = tarn_multipool_create(OPTIONS(.max_size = largest[i]));
        for (size_t size = 1; size < 1100; size++) {
            void *block = tarn_multipool_alloc(pool, size);
            bool pooled = size <= (largest[i] ? largest[i] : 128);
            assert_int_equal(tarn_multipool_get_stats(pool).used,
                             pooled ? (size + 7) / 8 * 8 : size);
            if (!pooled) assert_true(tarn_usable_size(block) >= size);
            tarn_multipool_free(pool, block, size);
        }
        tarn_multipool_destroy(pool);
    }
}

TEST(memory_freed_in_one_class_serves_the_others) {
    tarn_multipool *pool = tarn_multipool_create(OPTIONS(.limit = MIB));
    for (size_t size = 8; size <= 200; size += 24) {
        size_t count = 0;
        while ((blocks[count] = tarn_multipool_alloc(pool, size))) count++;
        assert_in_range(count * size, MIB * 95 / 100, MIB);
        for (size_t i = 0; i < count; i++) tarn_multipool_free(pool, blocks[i], size);
    }
    assert_non_null(tarn_multipool_alloc(pool, MIB));
    tarn_multipool_destroy(pool);
}

TEST(clearing_and_destroying_free_larger_blocks_too) {
    size_t limit = tarn_set_limit(32 * MIB);
    tarn_multipool *pool = tarn_multipool_create(NULL);
    for (int round = 0; round < 20; round++) {
        for (size_t size = 1; size < 4000; size++)
            assert_non_null(tarn_multipool_alloc(pool, size));
        assert_non_null(tarn_multipool_aligned_alloc(pool, 64 * KIB, 4 * MIB));
        if (round % 2) {
            tarn_multipool_destroy(pool);
            pool = tarn_multipool_create(NULL);
        } else {
            tarn_multipool_clear(pool);
            tarn_multipool_trim(pool);
        }
        tarn_multipool_stats stats = tarn_multipool_get_stats(pool);
        assert_int_equal(stats.blocks + stats.used + stats.backing, 0);
    }
    tarn_multipool_destroy(pool);
    tarn_set_limit(limit);
}

TEST(larger_blocks_keep_to_a_limit_below_a_page) {
    tarn_multipool *pool = tarn_multipool_create(OPTIONS(.limit = 1000));
    size_t count = 0;
    while (tarn_multipool_alloc(pool, 300)) count++;
    assert_int_equal(count, 3);
    tarn_multipool_destroy(pool);
}

TEST(realloc_stays_within_a_class_and_fails_without_loss) {
    tarn_multipool *pool = tarn_multipool_create(OPTIONS(.limit = MIB));
    char *text = memcpy(tarn_multipool_realloc(pool, NULL, 0, 17), "sixteen letters.", 17);
    assert_ptr_equal(tarn_multipool_realloc(pool, text, 17, 24), text);
    static const size_t sizes[] = {24, 100, 129, 5000, 600 * KIB, 900 * KIB, 300, 17};
    for (size_t i = 1; i < COUNT_OF(sizes); i++) {
        assert_fails(tarn_multipool_realloc(pool, text, sizes[i - 1], 0), EINVAL);
        assert_fails(tarn_multipool_realloc(pool, text, sizes[i - 1], 2 * MIB), ENOMEM);
        assert_fails(tarn_multipool_realloc(pool, text, sizes[i - 1], SIZE_MAX), ENOMEM);
        text = tarn_multipool_realloc(pool, text, sizes[i - 1], sizes[i]);
        assert_non_null(text);
        assert_string_equal(text, "sixteen letters.");
        assert_in_range(tarn_multipool_get_stats(pool).used, sizes[i], sizes[i] + 7);
    }
    tarn_multipool_destroy(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(realloc_stays_within_a_class_and_fails_without_loss),
        cmocka_unit_test(classes_step_by_eight_up_to_the_largest),
        cmocka_unit_test(memory_freed_in_one_class_serves_the_others),
        cmocka_unit_test(clearing_and_destroying_free_larger_blocks_too),
        cmocka_unit_test(larger_blocks_keep_to_a_limit_below_a_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
