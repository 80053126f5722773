/* Statistics against what the test knows it did, and against the kernel. */
#include "support/process.h"

#include <tarn/tarn.h>

#include <errno.h>
#include <pthread.h>

enum { MOST_BLOCKS = 1 << 20 };
static void *blocks[MOST_BLOCKS];

#define assert_near(value, expected, slack)                                                        \
    assert_in_range((value) + (slack), expected, (expected) + 2 * (slack))

static tarn_stats baseline;

static int start_clean(void **state) {
    (void)state;
    memset(blocks, 0, sizeof blocks);
    tarn_trim();
    baseline = tarn_stats_read();
    return 0;
}

static int free_all(void **state) {
    (void)state;
    for (size_t i = 0; i < MOST_BLOCKS; i++) tarn_free(blocks[i]);
    return 0;
}

static void fill(size_t count, size_t size) {
    for (size_t i = 0; i < count; i++) blocks[i] = memset(tarn_malloc(size), 1, size);
}

static void keep_one_in(size_t stride) {
    for (size_t i = 0; i < MOST_BLOCKS; i++) {
        if (i % stride == 0) continue;
        tarn_free(blocks[i]);
        blocks[i] = NULL;
    }
}

/* Reads the statistics, and checks that they have changed as the kernel's figure has. */
static tarn_stats checked(void) {
    tarn_stats now = tarn_stats_read();
    assert_int_equal(now.resident,
                     now.live + now.pinned + now.cached + now.returnable + now.metadata);
    assert_near(now.process_resident, resident_bytes(), MIB);
    assert_near(now.resident + baseline.process_anonymous,
                now.process_anonymous + baseline.resident, now.resident / 50 + MIB / 2);
    assert_true(now.mapped >= now.resident);
    return now;
}

static tarn_class_stats class_of_size(size_t size) {
    tarn_class_stats rows[128];
    size_t count = tarn_stats_classes(rows, COUNT_OF(rows));
    assert_int_equal(tarn_stats_classes(NULL, 0), count);
    for (size_t i = 0; i < count; i++)
        if (rows[i].size == size) return rows[i];
    return (tarn_class_stats){0};
}

TEST(survivors_pin_their_spans_until_a_trim) {
    fill(MOST_BLOCKS, 64);
    assert_near(checked().live, 64 * MIB, 64 * KIB);
    keep_one_in(256);
    tarn_stats sparse = checked();
    assert_near(sparse.live, 256 * KIB, 4 * KIB);
    assert_in_range(sparse.pinned, 15 * MIB, 64 * MIB);
    assert_int_equal(class_of_size(64).live_blocks, MOST_BLOCKS / 256);
    assert_int_equal(class_of_size(64).pinned, sparse.pinned);

    tarn_trim();
    tarn_stats trimmed = checked();
    size_t kept = (size_t)sysconf(_SC_PAGESIZE) * (MOST_BLOCKS / 256);
    assert_int_equal(trimmed.live, 256 * KIB);
    assert_near(trimmed.live + trimmed.pinned, kept < 64 * MIB ? kept : 64 * MIB, MIB);
    assert_int_equal(trimmed.cached, 0);
}

TEST(untouched_pages_are_not_resident) {
    blocks[0] = memset(tarn_calloc(1, 256 * MIB), 1, 16 * MIB);
    assert_near(checked().live, 16 * MIB, 2 * MIB);
    assert_int_equal(class_of_size(0).live_blocks, 1);
    assert_near(tarn_stats_usage().allocated, 256 * MIB, MIB);
}

TEST(freed_pages_are_returnable) {
    fill(4, MIB);
    keep_one_in(4);
    assert_true(checked().returnable >= 3 * MIB);
    assert_true(tarn_stats_usage().returnable >= 3 * MIB);
    tarn_trim();
    assert_in_range(checked().returnable, 0, 128 * KIB);
}

TEST(blocks_in_a_cache_are_not_live) {
    for (int round = 0; round < 100; round++) {
        fill(20, 1024);
        for (size_t i = 0; i < 20; i++) tarn_free(blocks[i]), blocks[i] = NULL;
    }
    tarn_class_stats row = class_of_size(1088);
    assert_int_equal(row.live_blocks + row.live + row.pinned, 0);
    assert_true(row.cached >= 4 * KIB && checked().cached >= row.cached);
    assert_int_equal(tarn_stats_usage().allocated, 0);
}

TEST(any_mixture_adds_up) {
    uint64_t seed = 1;
    size_t usable = 0;
    for (size_t step = 1; step <= 40000; step++) {
        void **slot = &blocks[random_below(&seed, 8000)];
        size_t size = random_below(&seed, (size_t)16 << random_below(&seed, 14));
        usable -= tarn_usable_size(*slot);
        tarn_free(*slot);
        *slot = memset(tarn_malloc(size), 1, random_below(&seed, size + 1));
        usable += tarn_usable_size(*slot);
        if (step % 4000) continue;
        assert_true(checked().live <= usable);
        assert_int_equal(tarn_stats_usage().allocated, usable);
    }
}

static char *printed(tarn_stats_format format) {
    static char text[64 * KIB];
    FILE *stream = fmemopen(text, sizeof text, "w");
    assert_int_equal(tarn_stats_print(stream, format), 0);
    fclose(stream);
    return text;
}

TEST(owners_are_counted_and_named) {
    tarn_pool *pool = tarn_pool_create(32, &(tarn_pool_options){.name = "a \"pool\"\n"});
    tarn_arena *arena = tarn_arena_create(&(tarn_arena_options){.name = "task"});
    tarn_heap *heap = tarn_heap_create(&(tarn_heap_options){.name = "plugin"});
    tarn_heap *nameless = tarn_heap_create(NULL);
    for (size_t i = 0; i < 8 * MIB / 32; i++) {
        memset(tarn_pool_alloc(pool), 1, 32);
        memset(tarn_arena_alloc(arena, 32), 1, 32);
        blocks[i] = memset(tarn_heap_alloc(heap, 32), 1, 32);
    }
    keep_one_in(2);
    memset(tarn_heap_alloc(heap, 4 * MIB), 1, 4 * MIB);
    tarn_stats stats = checked();
    assert_near(stats.live, 24 * MIB, MIB / 2);
    assert_near(stats.pinned, 4 * MIB, MIB);

    tarn_owner_stats rows[4] = {0};
    assert_int_equal(tarn_stats_owners(rows, 1), 3);
    assert_null(rows[1].kind);
    assert_int_equal(tarn_stats_owners(rows, 4), 3);
    for (size_t i = 0; i < 3; i++) {
        assert_string_equal(rows[i].kind, ((const char *[]){"pool", "arena", "heap"})[i]);
        assert_near(rows[i].live, 8 * MIB, 64 * KIB);
        assert_true(rows[i].backing >= rows[i].live);
    }
    assert_string_equal(rows[2].name, "plugin");
    assert_non_null(
        strstr(printed(TARN_STATS_JSON), "\"name\":\"a %22pool%22%0A\",\"live\":8388608"));
    assert_non_null(strstr(printed(TARN_STATS_TEXT), "arena \"task\": 8.0 MiB live"));

    memset(blocks, 0, sizeof blocks);
    tarn_pool_destroy(pool);
    tarn_arena_destroy(arena);
    tarn_heap_destroy(heap);
    tarn_heap_destroy(nameless);
    assert_int_equal(tarn_stats_owners(NULL, 0), 0);
}

static void *count_threads(void *count) {
    tarn_free(tarn_malloc(1));
    *(size_t *)count = tarn_stats_read().threads;
    return NULL;
}

TEST(threads_and_shared_locks_are_counted) {
    fill(100, MIB);
    assert_true(tarn_stats_read().shared_lock_acquisitions >=
                baseline.shared_lock_acquisitions + 100);
    pthread_t thread;
    size_t count = 0;
    pthread_create(&thread, NULL, count_threads, &count);
    pthread_join(thread, NULL);
    assert_int_equal(count, 2);
    assert_int_equal(tarn_stats_read().threads, 1);
}

TEST(printing_reports_its_failures) {
    FILE *full = fopen("/dev/full", "w");
    assert_true(tarn_stats_print(full, TARN_STATS_JSON) == -1 && errno == ENOSPC);
    assert_true(tarn_stats_print(full, (tarn_stats_format)7) == -1 && errno == EINVAL);
    assert_true(tarn_stats_print(NULL, TARN_STATS_TEXT) == -1 && errno == EINVAL);
    fclose(full);
    assert_false(tarn_profile_active());
    assert_true(tarn_profile_write(NULL) == -1 && errno == EINVAL);
}

int main(void) {
#define CLEAN(test) cmocka_unit_test_setup_teardown(test, start_clean, free_all)
    const struct CMUnitTest tests[] = {CLEAN(survivors_pin_their_spans_until_a_trim),
                                       CLEAN(untouched_pages_are_not_resident),
                                       CLEAN(freed_pages_are_returnable),
                                       CLEAN(blocks_in_a_cache_are_not_live),
                                       CLEAN(any_mixture_adds_up),
                                       CLEAN(owners_are_counted_and_named),
                                       CLEAN(threads_and_shared_locks_are_counted),
                                       CLEAN(printing_reports_its_failures)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
