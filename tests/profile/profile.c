/* The profiler from inside: its samples last as long as their blocks, and survive threads
 * and failures. TARN_OPTIONS turns it on. */
#include "os/memory.h"
#include "profile/sampled.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { THREADS = 4, SLOTS = 1024 };

TEST(a_small_process_is_seen_whole) {
    void *blocks[100];
    assert_true(tarn_profile_active());
    for (size_t i = 0; i < 100; i++) assert_true(weight_of(blocks[i] = tarn_malloc(i)) == 1);
    for (size_t i = 0; i < 100; i++) tarn_free(blocks[i]);
    assert_no_samples();
}

TEST(a_sample_follows_its_block_through_realloc) {
    char *block = tarn_malloc(MIB);
    assert_true(weight_of(block) == 1);
    assert_null(tarn_realloc(block, SIZE_MAX / 2));
    assert_ptr_equal(tarn_realloc(block, MIB - 1), block);
    assert_true(weight_of(block) == 1);
    block = tarn_realloc(block, 64 * MIB);
    assert_true(weight_of(block) == 1 && samples.blocks.count == 1);
    tarn_free(block);
    assert_no_samples();
}

TEST(samples_go_with_their_private_heap) {
    tarn_heap *heaps[] = {tarn_heap_create(NULL), tarn_heap_create(NULL)};
    void *kept = tarn_heap_alloc(heaps[1], MIB);
    tarn_heap_use(heaps[0]);
    for (size_t i = 0; i < 80000; i++) tarn_malloc(256);
    tarn_heap_use(NULL);
    assert_int_equal(tarn_heap_get_stats(heaps[0]).used, 20000 * KIB);
    if (is_marked(kept))
        assert_true(samples.blocks.count > 1); /* a sanitizer serves heaps itself */
    assert_int_equal(tarn_profile_write(NULL), 0);
    tarn_heap_destroy(heaps[0]);
    assert_int_equal(samples.blocks.count, is_marked(kept));
    tarn_heap_release(heaps[1]);
    tarn_free(kept);
    assert_no_samples();
}

TEST(a_peak_is_written_from_inside_free) {
    char *block = memset(tarn_malloc(96 * MIB), 1, 96 * MIB);
    unlink("profile.json.peak");
    errno = EDOM;
    tarn_free(block);
    assert_int_equal(errno, EDOM);
    assert_int_equal(access("profile.json.peak", R_OK), 0);
    assert_no_samples();
}

static _Atomic(void *) slots[SLOTS];
static _Atomic unsigned working;

static void *trade_blocks(void *number) {
    uint64_t seed = (uintptr_t)number;
    tarn_pool *pool = tarn_pool_create(24, &(tarn_pool_options){.name = "own"});
    for (size_t step = 0; step < 20000; step++) {
        _Atomic(void *) *slot = &slots[random_below(&seed, SLOTS)];
        size_t size = 1 + random_below(&seed, (size_t)16 << random_below(&seed, 14));
        void *block = tarn_realloc(atomic_exchange(slot, NULL), size);
        tarn_free(atomic_exchange(&slots[random_below(&seed, SLOTS)], block));
        tarn_pool_alloc(pool);
    }
    tarn_pool_destroy(pool);
    working--;
    return NULL;
}

TEST(snapshots_are_taken_among_busy_threads) {
    pthread_t threads[THREADS];
    working = THREADS;
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, trade_blocks, (void *)(i + 1));
    do {
        assert_int_equal(tarn_profile_write("busy.json"), 0);
        assert_true(tarn_stats_usage().allocated < 1024 * MIB);
        usleep(2000);
    } while (working);
    for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    for (size_t i = 0; i < SLOTS; i++) tarn_free(slots[i]);
    assert_no_samples();
}

static bool refuse_mappings(enum os_call call) { return call == OS_MAP; }

TEST(a_failed_snapshot_leaves_the_file_as_it_was) {
    FILE *file = fopen("old.json", "w");
    fputs("old", file);
    fclose(file);

    os_should_fail = refuse_mappings;
    assert_true(tarn_profile_write("old.json") == -1 && errno == ENOMEM);
    os_should_fail = NULL;

    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, before.rlim_max});
    bool refused = tarn_profile_write("old.json") == -1 && errno == EFBIG;
    setrlimit(RLIMIT_FSIZE, &before);
    assert_true(refused);

    struct stat status;
    assert_true(stat("old.json", &status) == 0 && status.st_size == 3);
    assert_true(tarn_profile_write("absent/heap.json") == -1 && errno == ENOENT);
    assert_true(tarn_profile_write(".") == -1 && errno == EINVAL);
    assert_true(tarn_profile_write("") == -1 && errno == EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_process_is_seen_whole),
        cmocka_unit_test(a_peak_is_written_from_inside_free),
        cmocka_unit_test(a_sample_follows_its_block_through_realloc),
        cmocka_unit_test(samples_go_with_their_private_heap),
        cmocka_unit_test(snapshots_are_taken_among_busy_threads),
        cmocka_unit_test(a_failed_snapshot_leaves_the_file_as_it_was)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
