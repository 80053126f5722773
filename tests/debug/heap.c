/* The debug heap through its interface, with a handler in place of the abort. CTest turns it on. */
#include "support/process.h"

#include <tarn/tarn.h>

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

static tarn_misuse last;
static size_t reports;

static void note(const tarn_misuse *misuse, void *context) {
    assert_ptr_equal(context, &last);
    assert_non_null(strstr(misuse->report, "tarn: "));
    last = *misuse;
    reports++;
}

static void assert_reported(tarn_misuse_kind kind, const void *block, const void *address) {
    assert_int_equal(reports, 1);
    assert_int_equal(last.kind, kind);
    assert_ptr_equal(last.block, block);
    assert_ptr_equal(last.address, address);
    reports = 0;
}

static bool all_are(const unsigned char *bytes, size_t count, unsigned char value) {
    while (count && bytes[count - 1] == value) count--;
    return !count;
}

TEST(blocks_are_filled_guarded_and_aligned) {
    for (size_t size = 0; size < 100000; size += 1 + size / 3)
        for (size_t alignment = 1; alignment <= 64 * KIB; alignment *= 16) {
            unsigned char *block = tarn_aligned_alloc(alignment, size);
            assert_int_equal((uintptr_t)block % (alignment < 16 ? 16 : alignment), 0);
            assert_int_equal(tarn_usable_size(block), size);
            assert_true(all_are(block - 16, 16, 0xfd) && all_are(block + size, 16, 0xfd));
            assert_true(all_are(block, size, 0xcd));
            tarn_free_sized(block, size);
            assert_true(all_are(block, size, 0xdd));
            block = tarn_calloc(1, size);
            assert_true(all_are(block, size, 0));
            tarn_free(block);
        }
    assert_int_equal(tarn_check() + reports, 0);
}

TEST(every_damaged_byte_is_found_and_repaired) {
    uint64_t seed = 1;
    for (size_t i = 0; i < 40; i++) {
        size_t size = random_below(&seed, i % 2 ? 40 : 400);
        char *block = tarn_malloc(size);
        char *guard = i % 3 ? block + size + random_below(&seed, 16) : block - 1 - i % 16;
        *guard = 0;
        tarn_free(block);
        assert_reported(i % 3 ? TARN_MISUSE_OVERFLOW : TARN_MISUSE_UNDERFLOW, block, guard);

        char *late = block - 16 + random_below(&seed, size + 32);
        *late = 0;
        assert_int_equal(tarn_check(), 1);
        assert_reported(TARN_MISUSE_USE_AFTER_FREE, block, late);
        assert_int_equal(last.size, size);
    }
    assert_int_equal(tarn_check(), 0);
}

TEST(a_bad_free_changes_nothing) {
    tarn_pool *pool = tarn_pool_create(24, NULL), *other = tarn_pool_create(24, NULL);
    char *object = tarn_pool_alloc(pool);
    uint64_t serial = tarn_checkpoint();
    tarn_pool_free(other, object);
    assert_reported(TARN_MISUSE_WRONG_POOL, object, object);
    assert_int_equal(last.serial, serial);
    tarn_pool_free(pool, object + 8);
    assert_reported(TARN_MISUSE_INTERIOR_POINTER, object, object + 8);
    errno = EDOM;
    tarn_free(&serial);
    assert_int_equal(errno, EDOM);
    assert_reported(TARN_MISUSE_FOREIGN_POINTER, NULL, &serial);
    assert_true(tarn_pool_owns(pool, object));
    tarn_pool_free(pool, object);
    tarn_pool_free(pool, object);
    assert_reported(TARN_MISUSE_DOUBLE_FREE, object, object);
    tarn_pool_destroy(pool);
    tarn_pool_destroy(other);
}

TEST(a_double_free_is_found_after_the_quarantine) {
    void *block = tarn_malloc(MIB);
    tarn_free(block);
    tarn_free(block);
    assert_reported(TARN_MISUSE_DOUBLE_FREE, block, block);
}

TEST(growing_in_small_steps_seldom_copies) {
    unsigned char *block = tarn_calloc(1, 8 * KIB);
    size_t moves = 0;
    for (size_t size = 8 * KIB; size < 100 * KIB; size++) {
        unsigned char *grown = tarn_realloc(block, size + 1);
        moves += grown != block;
        block = grown;
        assert_true(block[size] == 0xcd && block[size + 1] == 0xfd);
        block[size] = 0;
    }
    assert_in_range(moves, 1, 20);
    assert_true(all_are(block, 100 * KIB, 0));
    tarn_free(block);
}

TEST(a_failed_allocation_loses_nothing) {
    char *block = tarn_calloc(1, 8 * KIB);
    tarn_fail_at(tarn_checkpoint() + 1);
    assert_null(tarn_realloc(block, 8 * KIB + 1));
    assert_int_equal(errno, ENOMEM);
    for (size_t size = SIZE_MAX; size > SIZE_MAX - 100; size--) {
        assert_null(tarn_malloc(size));
        assert_null(tarn_realloc(block, size));
    }
    assert_int_equal(tarn_usable_size(block), 8 * KIB);
    tarn_free(block);
}

TEST(blocks_stay_in_their_private_heap_and_outlive_its_release) {
    uint64_t start = tarn_checkpoint();
    tarn_heap *heap = tarn_heap_create(NULL);
    tarn_heap_use(heap);
    void *block = tarn_malloc(10);
    tarn_free(tarn_malloc(10));
    tarn_heap_use(NULL);
    block = tarn_realloc(block, 5000);
    assert_int_equal(tarn_heap_get_stats(heap).used, 5000);
    assert_int_equal(tarn_heap_release(heap), 1);
    assert_int_equal(tarn_report_leaks(start), 1);
    tarn_free(tarn_realloc(block, 20));
    assert_int_equal(tarn_report_leaks(start) + reports, 0);
}

static _Atomic(void *) exchange[64];
static _Atomic unsigned running;

/* TSan in a child would report a thread that had ended before the fork as leaked. */
static pthread_barrier_t forks_done;

static void *churn(void *argument) {
    uint64_t seed = (uintptr_t)argument;
    tarn_arena *arena = tarn_arena_create(NULL);
    for (size_t i = 0; i < 6000; i++) {
        size_t size = 1 + random_below(&seed, i % 50 ? 200 : 20000);
        void *block = memset(tarn_malloc(size), 1, size);
        block = atomic_exchange(&exchange[random_below(&seed, COUNT_OF(exchange))], block);
        tarn_free(i % 4 ? block : tarn_realloc(block, size));
        if (i % 8 == 0) tarn_arena_alloc(arena, size);
        if (i % 100 == 0) tarn_arena_reset(arena);
    }
    tarn_arena_destroy(arena);
    running--;
    pthread_barrier_wait(&forks_done);
    return NULL;
}

static void allocate_and_check(void) {
    tarn_free(tarn_malloc(1));
    tarn_arena_destroy(tarn_arena_create(NULL));
    if (tarn_check()) abort();
}

TEST(checks_and_forks_meet_running_threads) {
    uint64_t start = tarn_checkpoint();
    pthread_t threads[4];
    running = COUNT_OF(threads);
    pthread_barrier_init(&forks_done, NULL, COUNT_OF(threads) + 1);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, (void *)i), 0);
    for (size_t i = 0; running && i < 6; i++) {
        assert_int_equal(tarn_check(), 0);
        assert_int_equal(run_in_child(allocate_and_check).status, 0);
    }
    pthread_barrier_wait(&forks_done);
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&forks_done);
    for (size_t i = 0; i < COUNT_OF(exchange); i++) tarn_free(exchange[i]);
    assert_int_equal(tarn_report_leaks(start) + reports, 0);
}

int main(void) {
    if (!tarn_debugging()) return 1;
    setenv("PATH", "/nonexistent", 1); /* addr2line would only take time */
    tarn_on_misuse(note, &last);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_filled_guarded_and_aligned),
        cmocka_unit_test(every_damaged_byte_is_found_and_repaired),
        cmocka_unit_test(a_bad_free_changes_nothing),
        cmocka_unit_test(a_double_free_is_found_after_the_quarantine),
        cmocka_unit_test(growing_in_small_steps_seldom_copies),
        cmocka_unit_test(a_failed_allocation_loses_nothing),
        cmocka_unit_test(blocks_stay_in_their_private_heap_and_outlive_its_release),
        cmocka_unit_test(checks_and_forks_meet_running_threads),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    tarn_on_misuse(NULL, NULL);
    return failures;
}
