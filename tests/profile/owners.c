/* The samples of pools and arenas last exactly as long as their blocks. TARN_OPTIONS has the
 * profiler sample every block. */
#include "profile/sampled.h"

#include <string.h>

enum { COUNT = 3000 };

static bool move_object(void *from, void *to, void *objects) {
    ((void **)objects)[*(size_t *)from] = memcpy(to, from, sizeof(size_t));
    return true;
}

TEST(samples_follow_the_objects_of_a_pool) {
    static void *objects[COUNT];
    tarn_pool *pool = tarn_pool_create(sizeof(size_t), NULL);
    assert_int_equal(tarn_pool_alloc_bulk(pool, objects, COUNT), 0);
    assert_int_equal(samples.blocks.count, COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        *(size_t *)objects[i] = i;
        if (i % 3) tarn_pool_free(pool, objects[i]);
    }
    tarn_pool_compact(pool, move_object, objects);
    assert_int_equal(tarn_profile_write(NULL), 0);
    for (size_t i = 0; i < COUNT / 2; i += 3) tarn_pool_free(pool, objects[i]);
    assert_int_equal(samples.blocks.count, COUNT / 6);
    tarn_pool_clear(pool);
    assert_no_samples();
    tarn_pool_alloc(pool);
    tarn_pool_destroy(pool);
    assert_no_samples();
}

TEST(samples_go_with_the_blocks_of_a_multipool) {
    for (int shared = 0; shared < 2; shared++) {
        tarn_multipool *pool = tarn_multipool_create(&(tarn_multipool_options){.shared = shared});
        for (size_t size = 8; size <= MIB; size *= 2) {
            tarn_multipool_alloc(pool, size);
            tarn_multipool_free(pool, tarn_multipool_alloc(pool, size), size);
        }
        assert_int_equal(samples.blocks.count, 18);
        assert_int_equal(tarn_profile_write(NULL), 0);
        if (shared) tarn_multipool_clear(pool);
        assert_int_equal(samples.blocks.count, shared ? 0 : 18);
        tarn_multipool_destroy(pool);
        assert_no_samples();
    }
}

TEST(samples_go_as_an_arena_is_rewound) {
    tarn_arena *arena = tarn_arena_create(NULL);
    tarn_arena_alloc(tarn_arena_create(&(tarn_arena_options){.parent = arena}), 8);
    tarn_arena_strdup(arena, "kept");
    void *big = tarn_arena_realloc(arena, tarn_arena_alloc(arena, MIB), MIB, 8 * MIB);
    tarn_arena_mark mark = tarn_arena_get_mark(arena);
    size_t used = tarn_arena_get_stats(arena).used;
    for (size_t count = 1; count <= COUNT; count *= 50) {
        for (size_t i = 0; i < count; i++) tarn_arena_alloc(arena, 100);
        tarn_arena_free(arena, tarn_arena_realloc(arena, tarn_arena_alloc(arena, 8), 8, 16), 16);
        assert_int_equal(samples.blocks.count, 3 + count);
        assert_int_equal(tarn_profile_write(NULL), 0);
        tarn_arena_rewind(arena, mark);
        assert_int_equal(samples.blocks.count, 3);
        assert_int_equal(tarn_arena_get_stats(arena).used, used);
    }
    tarn_arena_free(arena, big, 8 * MIB);
    assert_int_equal(samples.blocks.count, 2);
    tarn_arena_reset(arena);
    assert_no_samples();
    tarn_arena_alloc(arena, 8);
    tarn_arena_destroy(arena);
    assert_no_samples();
}

TEST(a_callers_buffer_is_counted_once) {
    char *buffer = tarn_malloc(64 * KIB);
    tarn_arena *arena =
        tarn_arena_create(&(tarn_arena_options){.buffer = buffer, .buffer_size = 32 * KIB});
    assert_ptr_equal(tarn_arena_alloc(arena, 64), buffer);
    assert_non_null(tarn_pool_alloc(tarn_pool_create_in(buffer + 32 * KIB, 32 * KIB, 8, NULL)));
    assert_int_equal(samples.blocks.count, 1);
    tarn_arena_destroy(arena);
    tarn_free(buffer);
    assert_no_samples();
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(samples_follow_the_objects_of_a_pool),
                                       cmocka_unit_test(samples_go_with_the_blocks_of_a_multipool),
                                       cmocka_unit_test(samples_go_as_an_arena_is_rewound),
                                       cmocka_unit_test(a_callers_buffer_is_counted_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
