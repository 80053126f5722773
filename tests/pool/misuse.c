/* Each mistake runs in a child, which must stop with a message that names it. */
#include "support/process.h"

#include <tarn/tarn.h>

enum { COUNT = 5000 };

static tarn_pool *pool;
static char *objects[COUNT];

static void free_some(size_t first, size_t end) {
    for (; first < end; first++) tarn_pool_free(pool, objects[first]);
}

/* Runs the mistake on a private pool, a shared one, and one in a buffer. */
static void assert_pools_stop(void (*misuse)(void), const char *words) {
    static char buffer[TARN_POOL_BUFFER_SIZE(24, COUNT)];
    for (int kind = 0; kind < 3; kind++) {
        pool = kind == 2 ? tarn_pool_create_in(buffer, sizeof buffer, 24, NULL)
                         : tarn_pool_create(24, &(tarn_pool_options){.shared = kind});
        for (size_t i = 0; i < COUNT; i++) objects[i] = tarn_pool_alloc(pool);
        assert_stops(misuse, words);
        tarn_pool_destroy(pool);
    }
}

static void twice_in_a_row(void) {
    free_some(0, 1);
    free_some(0, 1);
}

static void twice_at_the_end_of_a_streak(void) {
    free_some(0, 1000);
    free_some(999, 1000);
}

static void twice_with_others_between(void) {
    free_some(0, 3);
    free_some(0, 1000);
}

static void twice_within_a_streak(void) {
    free_some(4000, 4002);
    free_some(0, COUNT);
    tarn_pool_trim(pool);
}

static void after_a_clear(void) {
    tarn_pool_clear(pool);
    free_some(0, 1);
    tarn_pool_destroy(pool);
}

TEST(double_free) {
    assert_pools_stop(twice_in_a_row, "double free");
    assert_pools_stop(twice_at_the_end_of_a_streak, "double free");
    assert_pools_stop(twice_with_others_between, "double free");
    assert_pools_stop(twice_within_a_streak, "double free");
    assert_pools_stop(after_a_clear, "double free");
}

static void stranger_in_a_batch(void) {
    tarn_pool_free(pool, tarn_pool_alloc(tarn_pool_create(24, NULL)));
    free_some(0, 1000);
}

static void stranger_at_the_end(void) {
    tarn_pool_free(pool, tarn_pool_alloc(tarn_pool_create(24, NULL)));
    tarn_pool_destroy(pool);
}

static void block_of_malloc(void) {
    tarn_pool_free(pool, tarn_malloc(24));
    free_some(0, 1000);
}

static void interior(void) {
    tarn_pool_free(pool, objects[2000] + 8);
    free_some(0, 1000);
}

static void to_the_heap(void) { tarn_free(tarn_pool_alloc(tarn_pool_create(32, NULL))); }

TEST(stray_pointers) {
    assert_pools_stop(stranger_in_a_batch, "belongs to another pool");
    assert_pools_stop(stranger_at_the_end, "belongs to another pool");
    assert_pools_stop(block_of_malloc, "not from this pool");
    assert_pools_stop(interior, "interior pointer");
    assert_stops(to_the_heap, "belongs to a pool");
}

static void never_reached(void *object, void *context) {
    (void)object, (void)context;
    _exit(1);
}

static size_t offset;

static void stray_with_a_hook(void) {
    tarn_pool *hooked = tarn_pool_create(24, &(tarn_pool_options){.finalize = never_reached});
    tarn_pool_free(hooked, offset ? (char *)tarn_pool_alloc(hooked) + offset : tarn_malloc(24));
}

TEST(a_hook_never_sees_a_stray_pointer) {
    assert_stops(stray_with_a_hook, "not from this pool");
    offset = 8;
    assert_stops(stray_with_a_hook, "interior pointer");
}

static int clear_it(void *object, void *context) {
    (void)object;
    tarn_pool_clear(context);
    return 0;
}

static void clear_in_a_walk(void) { tarn_pool_each(pool, clear_it, pool); }

TEST(clearing_from_a_callback) {
    assert_pools_stop(clear_in_a_walk, "inside one of its callbacks");
}

static size_t allocated_size, freed_size;

static void with_another_size(void) {
    tarn_multipool *multipool = tarn_multipool_create(NULL);
    tarn_multipool_free(multipool, tarn_multipool_alloc(multipool, allocated_size), freed_size);
    tarn_multipool_destroy(multipool);
}

static void large_block_twice(void) {
    tarn_multipool *multipool = tarn_multipool_create(NULL);
    void *block = tarn_multipool_alloc(multipool, 500);
    tarn_multipool_free(multipool, block, 500);
    tarn_multipool_free(multipool, block, 500);
}

TEST(multipool_sizes) {
    static const size_t sizes[][2] = {{24, 32}, {24, 500}, {24, 0}, {500, 600}, {500, 24}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        allocated_size = sizes[i][0], freed_size = sizes[i][1];
        assert_stops(with_another_size, "wrong size");
    }
    assert_stops(large_block_twice, "double free");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(double_free),
        cmocka_unit_test(stray_pointers),
        cmocka_unit_test(a_hook_never_sees_a_stray_pointer),
        cmocka_unit_test(clearing_from_a_callback),
        cmocka_unit_test(multipool_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
