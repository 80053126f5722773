#include "central/central.h"
#include "malloc/hooks.h"
#include "profile/profile.h"
#include "runtime/world.h"

#include "profile/sampled.h"

#include "extended/pattern.h"
#include "support/process.h"

#include <pthread.h>

struct cache {
    void **blocks;
    size_t count, size, alignment;
};

static struct cache cache_create(size_t count, size_t size, size_t alignment) {
    struct cache cache = {calloc(count, sizeof(void *)), count, size, alignment};
    for (size_t i = 0; i < count; i++)
        fill(cache.blocks[i] = tarn_aligned_alloc(alignment, size), size, i);
    return cache;
}

/* Returns the bytes that stay. */
static size_t cache_thin(struct cache cache, size_t percent_kept) {
    uint64_t seed = 1;
    size_t live = 0;
    for (size_t i = 0; i < cache.count; i++) {
        if (cache.blocks[i] && random_below(&seed, 100) < percent_kept) {
            live += cache.size;
        } else {
            tarn_free(cache.blocks[i]);
            cache.blocks[i] = NULL;
        }
    }
    return live;
}

/* `stride` has no factor in common with the count. Returns how many blocks moved. */
static size_t cache_pass(struct cache cache, uint64_t stride) {
    size_t moves = 0;
    for (size_t step = 0; step < cache.count; step++) {
        void **slot = &cache.blocks[step * stride % cache.count], *before = *slot;
        moves += (*slot = tarn_defragment(before)) != before;
    }
    return moves;
}

static void cache_check_and_destroy(struct cache cache) {
    for (size_t i = 0; i < cache.count; i++) {
        if (!cache.blocks[i]) continue;
        assert_int_equal((uintptr_t)cache.blocks[i] % cache.alignment, 0);
        assert_true(is_filled(cache.blocks[i], cache.size, i));
        tarn_free(cache.blocks[i]);
    }
    free(cache.blocks);
}

/* What the kernel says is resident of all Tarn's memory, its records included. */
static size_t held_after_trim(void) {
    tarn_trim();
    world_stop();
    central_validate();
    world_resume();
    return tarn_stats_read().resident;
}

enum { IN_ORDER = 1, SCATTERED = 611953 };

TEST(three_passes_leave_under_one_and_a_half_times_the_live_size) {
    struct cache cache = cache_create(1000000, 200, 1);
    size_t live = cache_thin(cache, 10), moves = 0;
    for (int pass = 0; pass < 3; pass++) moves += cache_pass(cache, SCATTERED);
    size_t held = held_after_trim();
    print_message("%zu moves, and %.2f times the live size\n", moves, (double)held / (double)live);
    assert_in_range(held, live, live * 3 / 2);
    assert_in_range(moves, 1, live / 200 * 11 / 10);
    cache_check_and_destroy(cache);
}

TEST(passes_come_to_rest_in_any_order_and_after_a_trim) {
    static const size_t shapes[][3] = {{16, 1, 10}, {200, 1, 50}, {512, 512, 5}, {3000, 64, 20}};
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
        const size_t *shape = shapes[i / 2];
        struct cache cache = cache_create(4 * MIB / shape[0], shape[0], shape[1]);
        size_t live = cache_thin(cache, shape[2]), passes = 0;
        tarn_trim();
        while (cache_pass(cache, i % 2 ? SCATTERED : IN_ORDER)) assert_true(++passes < 10);
        held_after_trim();
        assert_in_range(central_counts().spans, live, live * 4 / 3 + 256 * KIB);
        cache_check_and_destroy(cache);
    }
}

TEST(nothing_moves_where_it_would_not_help) {
    struct cache dense = cache_create(20000, 200, 1), large = cache_create(20, 100 * KIB, 1);
    struct cache few = cache_create(3, 700, 1);
    cache_thin(dense, 95);
    cache_thin(large, 50);
    tarn_trim();
    assert_in_range(cache_pass(dense, IN_ORDER), 0, 200); /* the last span is partly used */
    assert_int_equal(cache_pass(large, IN_ORDER) + cache_pass(few, IN_ORDER), 0);
    cache_check_and_destroy(dense);
    cache_check_and_destroy(large);
    cache_check_and_destroy(few);
}

TEST(survivors_leave_spans_that_were_cut_again) {
    struct cache first = cache_create(100000, 200, 1);
    size_t live = cache_thin(first, 5);
    struct cache second = cache_create(20000, 400, 1);
    cache_check_and_destroy(second);
    for (int pass = 0; pass < 3; pass++) cache_pass(first, SCATTERED);
    held_after_trim();
    assert_in_range(central_counts().spans, live, live * 3 / 2);
    cache_check_and_destroy(first);
}

static void *churn(void *argument) {
    struct cache cache = *(struct cache *)argument;
    uint64_t seed = (uintptr_t)cache.count;
    for (size_t round = 0; round < 6; round++) {
        cache_thin(cache, 20);
        cache_pass(cache, SCATTERED);
        if (round % 2) tarn_trim();
        for (size_t i = 0; i < cache.count; i++)
            if (!cache.blocks[i] && random_below(&seed, 2))
                fill(cache.blocks[i] = tarn_malloc(cache.size), cache.size, i);
    }
    return NULL;
}

TEST(threads_defragment_one_shard_at_once) {
    struct cache caches[3];
    pthread_t threads[3];
    for (size_t i = 0; i < 3; i++) caches[i] = cache_create(20000 + i, i ? 200 : 112, 1);
    for (size_t i = 0; i < 3; i++) pthread_create(&threads[i], NULL, churn, &caches[i]);
    for (size_t i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    held_after_trim();
    for (size_t i = 0; i < 3; i++) cache_check_and_destroy(caches[i]);
}

TEST(a_sample_follows_its_block) {
    assert_true(samples_start());
    profiler_gap = 8 * KIB;
    sampler = &profiler;
    struct cache cache = cache_create(50000, 200, 1);
    cache_thin(cache, 20);
    size_t sampled_moves = 0;
    for (void **slot = cache.blocks; slot < cache.blocks + cache.count; slot++) {
        if (!*slot) continue;
        void *before = *slot;
        double weight = weight_of(before);
        *slot = tarn_defragment(before);
        assert_true(weight_of(*slot) == weight);
        sampled_moves += weight > 0 && *slot != before;
    }
    assert_true(sampled_moves > 0);
    cache_check_and_destroy(cache);
    assert_no_samples();
}

TEST(samples_end_with_blocks_that_were_resized) {
    uint64_t seed = 1;
    void *block = tarn_malloc(MIB);
    for (int step = 0; step < 2000; step++) {
        block = tarn_aligned_realloc(block, (size_t)32 << step % 12, 8 * random_size(&seed));
        tarn_resize(block, 8 * random_size(&seed));
        assert_int_equal(samples.blocks.count, weight_of(block) > 0);
        if (tarn_usable_size(block) > 600 * KIB) assert_true(weight_of(block) == 1);
    }
    tarn_free(block);
    assert_no_samples();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_passes_leave_under_one_and_a_half_times_the_live_size),
        cmocka_unit_test(passes_come_to_rest_in_any_order_and_after_a_trim),
        cmocka_unit_test(nothing_moves_where_it_would_not_help),
        cmocka_unit_test(survivors_leave_spans_that_were_cut_again),
        cmocka_unit_test(threads_defragment_one_shard_at_once),
        cmocka_unit_test(a_sample_follows_its_block),
        cmocka_unit_test(samples_end_with_blocks_that_were_resized),
    };
#ifdef __SANITIZE_THREAD__
    cmocka_set_test_filter("threads_*");
#endif
    return cmocka_run_group_tests(tests, NULL, NULL);
}
