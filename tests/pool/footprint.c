/* What pools cost in resident memory, and what they give back. */
#include "support/process.h"

#include <tarn/tarn.h>

enum { NODES = 2000000 };

struct node {
    size_t index;
    char rest[24 - sizeof(size_t)];
};

static struct node *nodes[NODES];
static size_t resident_at_start;

static int settle(void **state) {
    (void)state;
    memset((void *)nodes, 0, sizeof nodes);
    tarn_trim();
    resident_at_start = resident_bytes();
    return 0;
}

static size_t grown(void) {
    size_t now = resident_bytes();
    return now > resident_at_start ? now - resident_at_start : 0;
}

static tarn_pool *full_pool(bool shared) {
    tarn_pool *pool = tarn_pool_create(sizeof(struct node), &(tarn_pool_options){.shared = shared});
    for (size_t i = 0; i < NODES; i++) (nodes[i] = tarn_pool_alloc(pool))->index = i;
    assert_true(grown() > 40 * MIB);
    return pool;
}

/* Leaves the survivors at the start of the array. */
static void free_at_random(tarn_pool *pool, size_t survivors) {
    uint64_t seed = 1;
    for (size_t count = NODES; count > survivors; count--) {
        size_t index = random_below(&seed, count);
        tarn_pool_free(pool, nodes[index]);
        nodes[index] = nodes[count - 1];
    }
    for (size_t i = 0; i < survivors; i++) nodes[i]->index = i;
}

/* The trim takes away the rest of the last huge page. */
TEST(a_node_of_24_bytes_costs_under_25) {
    tarn_pool *pool = full_pool(false);
    tarn_pool_trim(pool);
    assert_true(grown() < (size_t)25 * NODES);
    tarn_pool_destroy(pool);
}

TEST(ten_objects_cost_a_page_or_two) {
    static tarn_pool *pools[1000];
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        pools[i] = tarn_pool_create(24, NULL);
        for (int n = 0; n < 10; n++) memset(tarn_pool_alloc(pools[i]), 1, 24);
        assert_int_equal(tarn_pool_get_stats(pools[i]).backing, 8 * KIB);
    }
    assert_true(grown() < COUNT_OF(pools) * 16 * KIB);
    for (size_t i = 0; i < COUNT_OF(pools); i++) tarn_pool_destroy(pools[i]);
}

TEST(empty_spans_go_back_by_themselves_in_any_order) {
    for (int order = 0; order < 4; order++) {
        tarn_trim();
        tarn_pool *pool = full_pool(order == 3);
        for (size_t i = 0; order < 2 && i < NODES; i++)
            tarn_pool_free(pool, nodes[order ? NODES - 1 - i : i]);
        if (order >= 2) free_at_random(pool, 0);
        assert_in_range(tarn_pool_get_stats(pool).backing, 0, 2 * MIB);
        assert_in_range(grown(), 0, order < 2 ? 16 * MIB : 32 * MIB);
        tarn_pool_destroy(pool);
    }
}

TEST(a_trim_gives_back_the_pages_between_survivors) {
    tarn_pool *pool = full_pool(false);
    size_t survivors = 4 * MIB / (size_t)sysconf(_SC_PAGESIZE);
    free_at_random(pool, survivors);
    size_t before = grown(), returned = tarn_pool_trim(pool);
    assert_in_range(grown(), 0, 6 * MIB);
    assert_in_range(returned, before - grown() - 2 * MIB, before + 2 * MIB);
    assert_int_equal(tarn_pool_trim(pool), 0);
    for (size_t i = 0; i < survivors; i++) assert_int_equal(nodes[i]->index, i);
    tarn_pool_destroy(pool);
}

static bool move(void *from, void *to, void *context) {
    (void)context;
    nodes[((struct node *)from)->index] = memcpy(to, from, sizeof(struct node));
    return true;
}

TEST(one_survivor_in_a_hundred_is_compacted_to_under_4_mib) {
    tarn_pool *pool = full_pool(false);
    free_at_random(pool, NODES / 100);
    assert_true(tarn_pool_compact(pool, move, NULL) > 40 * MIB);
    assert_in_range(grown(), 0, 4 * MIB);
    for (size_t i = 0; i < NODES / 100; i++) assert_int_equal(nodes[i]->index, i);
    tarn_pool_destroy(pool);
}

TEST(a_multipool_purges_the_arrays_that_one_has_outgrown) {
    tarn_multipool *pool = tarn_multipool_create(NULL);
    void *array = NULL;
    for (size_t size = MIB; size <= 8 * MIB; size *= 2) {
        void *larger = memset(tarn_multipool_alloc(pool, size), 1, size);
        tarn_multipool_free(pool, array, size / 2);
        array = larger;
    }
    assert_in_range(grown(), 7 * MIB, 11 * MIB);
    tarn_multipool_destroy(pool);
}

/* A third of the blocks is freed again, so that the caches need their stacks. */
static size_t cost_of_a_small_multipool(size_t largest) {
    static tarn_multipool *pools[500];
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        pools[i] = tarn_multipool_create(NULL);
        for (size_t live = 0; live < 24 * KIB;) {
            size_t size = 8 + random_below(&seed, largest - 7);
            void *block = memset(tarn_multipool_alloc(pools[i], size), 1, size);
            if (random_below(&seed, 3))
                live += size;
            else
                tarn_multipool_free(pools[i], block, size);
        }
    }
    tarn_trim();
    size_t cost = grown() / COUNT_OF(pools);
    for (size_t i = 0; i < COUNT_OF(pools); i++) tarn_multipool_destroy(pools[i]);
    return cost;
}

TEST(a_multipool_with_24_kib_of_mixed_blocks_costs_under_60) {
    for (size_t largest = 64; largest <= 1024; largest *= 2) {
        settle(NULL);
        assert_in_range(cost_of_a_small_multipool(largest), 0, 60 * KIB);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_node_of_24_bytes_costs_under_25, settle),
        cmocka_unit_test_setup(ten_objects_cost_a_page_or_two, settle),
        cmocka_unit_test(a_multipool_with_24_kib_of_mixed_blocks_costs_under_60),
        cmocka_unit_test_setup(empty_spans_go_back_by_themselves_in_any_order, settle),
        cmocka_unit_test_setup(a_trim_gives_back_the_pages_between_survivors, settle),
        cmocka_unit_test_setup(one_survivor_in_a_hundred_is_compacted_to_under_4_mib, settle),
        cmocka_unit_test_setup(a_multipool_purges_the_arrays_that_one_has_outgrown, settle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
