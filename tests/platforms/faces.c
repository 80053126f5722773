/* Each face through the library's exports. It is run in release, debug and profile modes. */
#include "pattern.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <tarn/tarn.h>

static void *objects[20000];

static void run_threads(void *(*body)(void *), void *argument) {
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, body, argument), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
}

static int count_object(void *object, void *count) {
    assert_ptr_equal(objects[*(uint32_t *)object], object);
    ++*(size_t *)count;
    return 0;
}

static bool move_object(void *from, void *to, void *size) {
    objects[*(uint32_t *)from] = memcpy(to, from, *(size_t *)size);
    return true;
}

TEST(pools_list_and_compact) {
    for (size_t size = 4; size < 2000; size *= 3) {
        tarn_pool *pool = tarn_pool_create(size, NULL);
        for (uint32_t i = 0; i < COUNT_OF(objects); i++)
            objects[i] = memcpy(fill(tarn_pool_alloc(pool), size, i), &i, sizeof i);
        for (size_t i = 0; i < COUNT_OF(objects); i++)
            if (i % 100) tarn_pool_free(pool, objects[i]);
        tarn_pool_trim(pool);
        tarn_pool_compact(pool, move_object, &size);

        size_t count = 0;
        tarn_pool_each(pool, count_object, &count);
        assert_int_equal(count, COUNT_OF(objects) / 100);
        for (size_t i = 0; i < COUNT_OF(objects); i += 100)
            assert_filled((char *)objects[i] + 4, size - 4, i);
        tarn_pool_destroy(pool);
    }
    assert_null(tarn_pool_create(SIZE_MAX, NULL));
}

static void *use_multipool(void *pool) {
    void *blocks[600];
    for (int round = 0; round < 10; round++) {
        for (size_t i = 1; i < COUNT_OF(blocks); i++)
            blocks[i] = fill(tarn_multipool_alloc(pool, i), i, i);
        for (size_t i = 1; i < COUNT_OF(blocks); i++) {
            assert_filled(blocks[i], i, i);
            tarn_multipool_free(pool, blocks[i], i);
        }
    }
    return NULL;
}

TEST(threads_share_a_multipool) {
    tarn_multipool *pool = tarn_multipool_create(&(tarn_multipool_options){.shared = true});
    run_threads(use_multipool, pool);
    assert_int_equal(tarn_multipool_get_stats(pool).blocks, 0);
    tarn_multipool_destroy(pool);
}

static void count_call(void *count) { ++*(size_t *)count; }

TEST(arenas_clean_up_and_keep_limits) {
    tarn_arena *parent = tarn_arena_create(&(tarn_arena_options){.limit = 16 * MIB});
    tarn_arena *arena = tarn_arena_create(&(tarn_arena_options){.parent = parent});
    size_t cleanups = 0;
    for (size_t i = 0; i < 2000; i++) {
        objects[i] = fill(tarn_arena_alloc(arena, i), i, i);
        assert_aligned(objects[i], 16);
        assert_int_equal(tarn_arena_defer(arena, count_call, &cleanups), 0);
    }
    for (size_t i = 0; i < 2000; i++) assert_filled(objects[i], i, i);
    assert_string_equal(tarn_arena_printf(arena, "%zu %s", (size_t)7, "seas"), "7 seas");
    assert_null(tarn_arena_alloc(arena, SIZE_MAX - 8));
    errno = 0;
    assert_null(tarn_arena_alloc(arena, 16 * MIB));
    assert_int_equal(errno, ENOMEM);
    tarn_arena_destroy(parent);
    assert_int_equal(cleanups, 2000);
}

static void *end_while_using(void *heap) {
    tarn_heap_use(heap);
    for (size_t i = 0; i < 1000; i++) tarn_free(fill(tarn_malloc(i), i, i));
    return tarn_malloc(100);
}

/* Destroying would stop the program if the end of a thread had gone unnoticed. */
TEST(a_private_heap_outlives_its_threads) {
    tarn_heap *heap = tarn_heap_create(NULL);
    run_threads(end_while_using, heap);
    assert_int_equal(tarn_heap_get_stats(heap).blocks, 4);
    assert_int_equal(tarn_stats_read().threads, 1);
    tarn_heap_destroy(heap);
}

TEST(statistics_follow_memory) {
    void *block = fill(tarn_malloc(32 * MIB), 32 * MIB, 0);
    tarn_stats before = tarn_stats_read();
    assert_in_range(before.live, 32 * MIB, 40 * MIB);
    tarn_free(block);
    tarn_trim();
    tarn_stats after = tarn_stats_read();
    if (!tarn_debugging()) {
        assert_in_range(after.live, 0, MIB);
        assert_in_range(after.process_resident, 1, before.process_resident - 30 * MIB);
    }
}

TEST(a_snapshot_is_written) {
    const char *path = tarn_debugging()        ? "debug.json"
                       : tarn_profile_active() ? "on.json"
                                               : "off.json";
    static char text[MIB];
    for (int time = 0; time < 2; time++) assert_int_equal(tarn_profile_write(path), 0);
    FILE *file = fopen(path, "rb");
    assert_in_range(fread(text, 1, sizeof text - 1, file), 100, sizeof text - 2);
    fclose(file);
    assert_int_equal(remove(path), 0);
    assert_non_null(strstr(text, "\"tarn-snapshot\""));
    assert_non_null(strstr(strstr(text, "\"modules\""), "libtarn"));
    assert_int_equal(tarn_profile_write("."), -1);
    assert_int_equal(errno, EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pools_list_and_compact),
        cmocka_unit_test(threads_share_a_multipool),
        cmocka_unit_test(arenas_clean_up_and_keep_limits),
        cmocka_unit_test(a_private_heap_outlives_its_threads),
        cmocka_unit_test(statistics_follow_memory),
        cmocka_unit_test(a_snapshot_is_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
