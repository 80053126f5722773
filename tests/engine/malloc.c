/* Thread caches, large blocks, the limit, fork and the purger. */
#include "engine.h"

#include "central/shard.h"
#include "malloc/thread.h"
#include "os/barrier.h"
#include "page/huge.h"
#include "page/page.h"
#include "runtime/maintenance.h"
#include "runtime/world.h"
#include "tcache/registry.h"

#include <tarn/stats.h>

#include <time.h>

static void *blocks[64 * 1024];

static void churn(size_t size, size_t count, size_t rounds) {
    void *own[count];
    while (rounds--) {
        for (size_t i = 0; i < count; i++) own[i] = filled(size, 1);
        for (size_t i = 0; i < count; i++) tarn_free(own[i]);
    }
}

static size_t cached_bytes(void) {
    size_t counts[CLASS_COUNT] = {0};
    size_t bytes = tcaches_count(counts) * PAGE_BYTES;
    for (size_t i = 1; i < CLASS_COUNT; i++) bytes += counts[i] * classes.size[i];
    return bytes;
}

static size_t cached_large_pages(void) { return tcaches_count((size_t[CLASS_COUNT]){0}); }

static void review(size_t times) {
    struct tcache *cache = thread_enter_cache();
    while (times--) tcache_review(cache);
    asymmetric_leave(&cache->lock);
}

/* Caches */

TEST(a_thread_earns_its_cache_and_then_needs_no_slow_calls) {
    churn(48, 1, 1);
    assert_ptr_equal(self.cache, &no_tcache);
    churn(48, 50, 200);
    unsigned slow_calls = self.slow_calls;
    churn(48, 50, 1000);
    assert_true(self.slow_calls - slow_calls < 100);

    void *block = tarn_malloc(48);
    tarn_free(block);
    assert_ptr_equal(tarn_malloc(48), block);
    check_heap_holds(1);
}

TEST(idle_stacks_are_emptied) {
    churn(1000, 50, 100);
    assert_true(cached_bytes() > 0);
    review(30);
    assert_int_equal(cached_bytes(), 0);
    assert_int_equal(check_heap().spans, 0);
}

TEST(a_reused_buffer_earns_a_place_in_the_cache) {
    churn(100 * KIB, 1, 1);
    assert_int_equal(cached_large_pages(), 0);
    churn(100 * KIB, 3, 200);
    assert_in_range(cached_large_pages(), 3 * pages_for(100 * KIB), MIB / PAGE_BYTES);
    check_heap_holds(0);
    assert_int_equal(tarn_stats_usage().allocated, 0);
    assert_int_equal(tarn_stats_read().live, 0);

    void *zeroed = tarn_calloc(100, KIB), *shorter = tarn_malloc(70 * KIB);
    assert_true(holds_only(zeroed, 0, 100 * KIB));
    assert_int_equal(tarn_usable_size(shorter), 70 * KIB);
    assert_int_equal(tarn_usable_size(tarn_malloc(40 * KIB)), 40 * KIB);
    assert_int_equal((uintptr_t)tarn_aligned_alloc(MIB, 100 * KIB) % MIB, 0);
    check_heap_holds(4);
}

TEST(an_idle_large_cache_is_emptied) {
    churn(100 * KIB, 3, 200);
    assert_true(cached_large_pages() > 0);
    review(10);
    assert_int_equal(cached_large_pages(), 0);
    assert_int_equal(self.cache->capacity, 0);
}

TEST(a_spike_of_large_blocks_earns_no_room) {
    churn(100 * KIB, 500, 1);
    assert_int_equal(cached_large_pages(), 0);
}

static void *free_and_allocate(void *count) {
    churn(48, 50, 20);
    for (size_t i = 0; i < (size_t)count; i++) {
        tarn_free(blocks[i]);
        void *next = tarn_malloc(48);
        assert_ptr_not_equal(next, blocks[i]);
        tarn_free(next);
    }
    check_heap_holds((size_t)count);
    return NULL;
}

TEST(blocks_that_share_lines_with_another_shards_go_home) {
    for (size_t i = 0; i < 2000; i++) blocks[i] = filled(48, 1);
    run_on_thread(free_and_allocate, (void *)1000);
    check_heap_holds(1000);
}

static pthread_barrier_t asleep, awake;

static void *use_every_size_and_sleep(void *unused) {
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class += 3) {
        void *own[16];
        for (size_t round = 0; round < 60; round++) {
            for (size_t i = 0; i < COUNT_OF(own); i++)
                own[i] = tarn_malloc(classes.size[size_class]);
            for (size_t i = 0; i < COUNT_OF(own); i++) tarn_free(own[i]);
        }
    }
    for (size_t round = 0; round < 1000; round++)
        tarn_free(tarn_malloc((1 + round % 8) * 64 * KIB));
    pthread_barrier_wait(&asleep);
    pthread_barrier_wait(&awake);
    churn(48, 1, 1);
    pthread_barrier_wait(&asleep);
    pthread_barrier_wait(&awake);
    return unused;
}

enum { SLEEPERS = 200 };
static pthread_t sleepers[SLEEPERS];

static void put_to_sleep(size_t count) {
    pthread_barrier_init(&asleep, NULL, count + 1);
    pthread_barrier_init(&awake, NULL, count + 1);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&sleepers[i], NULL, use_every_size_and_sleep, NULL), 0);
    pthread_barrier_wait(&asleep);
    assert_in_range(cached_bytes(), 1, 80 * MIB);
    check_heap_holds(0);
}

static void wake_for_one_call(void) {
    pthread_barrier_wait(&awake);
    pthread_barrier_wait(&asleep);
}

static void let_end(size_t count) {
    pthread_barrier_wait(&awake);
    for (size_t i = 0; i < count; i++) pthread_join(sleepers[i], NULL);
    check_heap_holds(0);
}

TEST(all_caches_keep_to_one_budget_and_a_trim_drains_them) {
    put_to_sleep(SLEEPERS);
    tarn_trim();
    if (os_barrier_available) assert_int_equal(page_counts().taken, 0);
    wake_for_one_call();
    let_end(SLEEPERS);
    assert_int_equal(shards_population(), 0);
}

TEST(the_clock_drains_the_caches_of_sleeping_threads) {
    put_to_sleep(4);
    maintenance_by_clock(os_milliseconds() + 2 * PERIOD_MS);
    maintenance_by_clock(os_milliseconds() + 4 * PERIOD_MS);
    if (os_barrier_available) assert_int_equal(cached_bytes(), 0);
    wake_for_one_call();
    let_end(4);
}

TEST(without_a_barrier_threads_are_asked_to_drain_their_own) {
    put_to_sleep(4);
    os_barrier_available = false;
    tarn_trim();
    assert_true(cached_bytes() > 0);
    wake_for_one_call();
    assert_true(cached_bytes() < 4 * KIB * 4);
    let_end(4);
}

TEST(equal_buffers_start_in_different_sets_of_the_processors_cache) {
    enum { BUFFERS = 64, SETS = 4 * KIB / CACHE_LINE };
    for (size_t size = 512; size <= 4 * MIB; size += size & (size - 1) ? size / 3 : size / 2) {
        size_t in_set[SETS] = {0};
        for (size_t i = 0; i < BUFFERS; i++)
            assert_true(++in_set[(uintptr_t)tarn_malloc(size) / CACHE_LINE % SETS] <= BUFFERS / 8);
    }
}

/* Sizes */

TEST(impossible_requests_are_refused_and_lose_nothing) {
    void *small = filled(100, 1), *large = filled(MIB, 2);
    size_t sizes[] = {SIZE_MAX, SIZE_MAX - 15, -PAGE_BYTES, SIZE_MAX / 2 + 1, PTRDIFF_MAX};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_refused(!tarn_malloc(sizes[i]), ENOMEM);
        assert_refused(!tarn_calloc(sizes[i], 2), ENOMEM);
        assert_refused(!tarn_aligned_alloc(MIB, sizes[i]), ENOMEM);
        assert_refused(!tarn_realloc(small, sizes[i]), ENOMEM);
        assert_refused(!tarn_realloc(large, sizes[i]), ENOMEM);
    }
    assert_refused(!tarn_aligned_alloc(SIZE_MAX / 2 + 1, 1), ENOMEM);
    assert_refused(!tarn_aligned_alloc(0, 1), EINVAL);
    assert_refused(!tarn_aligned_alloc(24, 1), EINVAL);
    assert_true(holds_only(small, 1, 100) && holds_only(large, 2, MIB));
    check_heap_holds(2);
}

TEST(growing_in_small_steps_moves_seldom) {
    size_t moved = 0, size = 0;
    for (char *block = NULL, *grown; size < 16 * MIB; block = grown, size += 1 + size / 500) {
        grown = tarn_realloc(block, size + 1);
        if (grown == block) continue;
        moved += size;
        assert_non_null(tarn_malloc(tarn_usable_size(grown))); /* takes the room after it */
    }
    assert_true(moved < 10 * size);
}

TEST(shrinking_gives_pages_back_and_needs_no_memory) {
    char *block = filled(4 * MIB, 1);
    tarn_set_limit(PAGE_BYTES);
    errno = 0;
    for (size_t size = 2 * MIB; size; size /= 4) {
        assert_ptr_equal(tarn_realloc(block, size), block);
        assert_true(holds_only(block, 1, size));
        assert_true(page_counts().taken <= 2 * pages_for(size + 4 * KIB));
    }
    assert_int_equal(errno, 0);
}

TEST(a_buffer_that_goes_back_and_forth_stops_moving) {
    churn(48, 50, 10);
    for (size_t longer = 1000; longer < 4 * MIB; longer *= 3) {
        char *block = filled(longer, 1), *settled = NULL;
        /* The buffers before this one add up to less than it. */
        size_t patience = 10 + 2 * (longer / SPARED_FOR_A_TURN);
        for (size_t turn = 0; turn < patience + 10; turn++) {
            block = tarn_realloc(block, turn % 2 ? longer : longer / 3);
            if (turn == patience) settled = block;
            assert_true(!settled || (block == settled && tarn_usable_size(block) >= longer));
        }
        assert_true(holds_only(block, 1, longer / 3));
        assert_true(tarn_usable_size(tarn_realloc(filled(longer, 1), longer / 3)) < longer / 2);
    }
}

TEST(other_blocks_that_shrink_do_not_unsettle_such_a_buffer) {
    churn(48, 50, 10);
    char *block = NULL;
    for (size_t turn = 0; turn <= 10; turn++) block = tarn_realloc(block, turn % 2 ? 100 : 9000);
    for (size_t turn = 0; turn < 1000; turn++) {
        assert_non_null(tarn_realloc(tarn_malloc(400), 100));
        assert_ptr_equal(tarn_realloc(block, turn % 2 ? 9000 : 100), block);
    }
}

TEST(a_block_that_grows_long_gets_huge_pages_if_it_was_written) {
    if (!huge_pages_exist()) return;
    char *sparse = tarn_calloc(1, 8 * MIB), *dense = tarn_calloc(1, 8 * MIB);
    for (size_t at = 1234; at < 8 * MIB; at += os_page_size) dense[at] = 1;
    assert_false(has_vm_flag((char *)tarn_realloc(sparse, 24 * MIB) + 16 * MIB, " hg"));
    assert_true(has_vm_flag((char *)tarn_realloc(dense, 24 * MIB) + 16 * MIB, " hg"));
}

static void move_a_huge_block(void) {
    enum { WORDS = 40 * MIB / sizeof(size_t), STRIDE = 509 };
    size_t *block = tarn_malloc(WORDS * sizeof *block);
    for (size_t i = 0; i < WORDS; i += STRIDE) block[i] = i;
    assert_non_null(page_take(0, pages_for(30 * MIB), 1, 0)); /* stands in the way */

    size_t *moved = tarn_realloc(block, 100 * MIB);
    assert_true(moved && moved != block);
    for (size_t i = 0; i < WORDS; i += STRIDE) assert_int_equal(moved[i], i);
    assert_true(holds_only(tarn_calloc(WORDS, sizeof *block), 0, WORDS * sizeof *block));
    assert_int_equal(check_heap().large_blocks, 2);
}

TEST(a_huge_block_moves_by_remapping) {
    fail_os_calls(0);
    move_a_huge_block();
    assert_true(os_calls[OS_MOVE] > 0);
}

TEST(a_huge_block_moves_by_copying_if_it_must) {
    fail_os_calls(1 << OS_MOVE | 1 << OS_PURGE);
    move_a_huge_block();
}

TEST(a_huge_calloc_touches_nothing_even_on_used_pages) {
    for (size_t i = 0; i < 3; i++) tarn_free(filled(32 * MIB, 1));
    char *block = tarn_calloc(32, MIB);
    assert_true(bytes_in_core(block, 32 * MIB) < MIB);
    assert_true(holds_only(block, 0, 32 * MIB));
}

/* The limit */

#define LIMIT (8 * MIB)

static size_t held;

static void fill_to_limit(size_t size) {
    for (void *block; (block = tarn_malloc(size)); blocks[held++] = block)
        assert_true(held < COUNT_OF(blocks));
    assert_int_equal(errno, ENOMEM);
}

TEST(each_size_in_turn_gets_most_of_the_limit) {
    tarn_set_limit(LIMIT);
    for (size_t size = 256; size <= MIB; size *= 4) {
        fill_to_limit(size);
        assert_in_range(held * size, LIMIT / 8 * 7, LIMIT);
        check_heap_holds(held);
        while (held) tarn_free(blocks[--held]);
    }
    assert_non_null(tarn_malloc(LIMIT - PAGE_BYTES));
}

TEST(a_nearly_empty_heap_serves_any_size_under_the_limit) {
    tarn_set_limit(LIMIT / 2);
    fill_to_limit(64);
    for (size_t i = 0; i < held; i++)
        if (i % 500) tarn_free(blocks[i]);
    for (size_t size = 200; size < LIMIT / 8; size *= 5) {
        held = 0;
        fill_to_limit(size);
        if (os_page_size <= 4 * KIB) assert_true(held * size >= LIMIT / 4);
        while (held) tarn_free(blocks[--held]);
    }
    check_heap();
}

TEST(realloc_at_the_limit_does_without_headroom) {
    void *block = filled(LIMIT - MIB, 1);
    tarn_set_limit(LIMIT);
    assert_refused(!tarn_realloc(block, LIMIT + 1), ENOMEM);
    assert_true(holds_only(tarn_realloc(block, LIMIT - PAGE_BYTES), 1, LIMIT - MIB));
}

static bool free_one_block(size_t size, void *calls) {
    assert_int_equal(size, MIB);
    ++*(size_t *)calls;
    assert_null(tarn_malloc(2 * LIMIT));
    if (!held) return false;
    tarn_free(blocks[--held]);
    return true;
}

TEST(the_callback_is_asked_until_there_is_room_or_it_gives_up) {
    size_t calls = 0;
    tarn_set_limit(LIMIT);
    fill_to_limit(KIB);
    size_t before = held;
    tarn_on_limit(free_one_block, &calls);
    assert_non_null(tarn_malloc(MIB));
    assert_int_equal(calls, before - held);
    assert_in_range(calls, MIB / KIB / 2, 2 * MIB / KIB);

    while (tarn_malloc(MIB)) continue;
    assert_int_equal(errno, ENOMEM);
    assert_int_equal(calls, before + 1);
    tarn_on_limit(NULL, NULL);
    assert_refused(!tarn_malloc(MIB), ENOMEM);
    assert_int_equal(calls, before + 1);
}

static bool mend_the_system(size_t size, void *context) {
    (void)size, (void)context;
    fail_os_calls(0);
    return true;
}

TEST(the_callback_is_asked_when_the_system_refuses) {
    tarn_on_limit(mend_the_system, NULL);
    fail_os_calls(1 << OS_MAP);
    assert_non_null(tarn_malloc(100));
}

/* Trimming, fork and the purger */

TEST(a_trim_gives_back_everything_and_says_how_much) {
    churn(1000, 2000, 1);
    size_t resident = page_counts().resident * PAGE_BYTES;
    assert_in_range(tarn_trim(), resident, resident + resident / 8);
    assert_int_equal(page_counts().resident, 0);
    assert_int_equal(tarn_trim(), 0);
}

TEST(trims_in_quick_succession_leave_a_small_working_set_alone) {
    fail_os_calls(0);
    for (size_t request = 0; request < 2000; request++) {
        churn(100, 20, 1);
        tarn_trim();
    }
    assert_true(os_calls[OS_PURGE] < 1000);
    churn(1000, 4000, 1);
    tarn_trim();
    assert_int_equal(page_counts().resident, 0);
}

static _Atomic bool stopping;

static void *churn_until_stopped(void *size) {
    while (!stopping) churn((size_t)size, 600, 1);
    return NULL;
}

/* A vanished thread may have been in the middle of anything, so the heap need only work. */
static void use_heap_in_child(void **unused) {
    (void)unused;
    assert_int_equal(shards_population(), 1);
    tarn_trim();
    assert_int_equal(cached_bytes(), 0);
    for (size_t size = 16; size < MIB; size *= 3) churn(size, 20, 2);
}

TEST(the_child_of_a_fork_forgets_the_other_threads) {
    pthread_t small, large;
    churn(48, 50, 10);
    pthread_create(&small, NULL, churn_until_stopped, (void *)1296);
    pthread_create(&large, NULL, churn_until_stopped, (void *)34992);
    for (size_t i = 0; i < 10; i++) assert_int_equal(run_forked(use_heap_in_child, NULL), 0);
    stopping = true;
    pthread_join(small, NULL);
    pthread_join(large, NULL);
    check_heap_holds(0);
}

TEST(the_purger_empties_the_dirty_pages_of_a_sleeping_process) {
    for (size_t i = 0; i < 3; i++) tarn_free(filled(64 * MIB, 1));
    assert_true(page_counts().dirty > pages_for(32 * MIB));
    assert_int_equal(tarn_configure("purger"), 0);
    while (page_counts().resident > pages_for(16 * MIB)) usleep(10000);
}

/* Before LeakSanitizer looks, to which all that the main thread pointed to is now lost. */
static void exit_at_once(void) { _exit(0); }

/* The test's alarm would find no thread to take it, so a timer kills what lingers. */
static void leave_the_purger_alone(void) {
    timer_t timer;
    struct sigevent kill = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    assert_int_equal(timer_create(CLOCK_MONOTONIC, &kill, &timer), 0);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 60}, NULL);
    atexit(exit_at_once);
    assert_int_equal(tarn_configure("purger"), 0);
    churn(48, 50, 10);
    pthread_exit(NULL);
}

TEST(the_purger_does_not_outlive_the_programs_threads) {
#ifndef __GLIBC__
    return; /* In musl 1.2.3, no thread can end after a forked child's first thread has. */
#endif
    assert_int_equal(run_in_child(leave_the_purger_alone).status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fresh_test(a_thread_earns_its_cache_and_then_needs_no_slow_calls),
        fresh_test(idle_stacks_are_emptied),
        fresh_test(a_reused_buffer_earns_a_place_in_the_cache),
        fresh_test(an_idle_large_cache_is_emptied),
        fresh_test(a_spike_of_large_blocks_earns_no_room),
        fresh_test(blocks_that_share_lines_with_another_shards_go_home),
        fresh_test(all_caches_keep_to_one_budget_and_a_trim_drains_them),
        fresh_test(the_clock_drains_the_caches_of_sleeping_threads),
        fresh_test(without_a_barrier_threads_are_asked_to_drain_their_own),
        fresh_test(equal_buffers_start_in_different_sets_of_the_processors_cache),
        fresh_test(impossible_requests_are_refused_and_lose_nothing),
        fresh_test(growing_in_small_steps_moves_seldom),
        fresh_test(shrinking_gives_pages_back_and_needs_no_memory),
        fresh_test(a_buffer_that_goes_back_and_forth_stops_moving),
        fresh_test(other_blocks_that_shrink_do_not_unsettle_such_a_buffer),
        fresh_test(a_block_that_grows_long_gets_huge_pages_if_it_was_written),
        fresh_test(a_huge_block_moves_by_remapping),
        fresh_test(a_huge_block_moves_by_copying_if_it_must),
        fresh_test(a_huge_calloc_touches_nothing_even_on_used_pages),
        fresh_test(each_size_in_turn_gets_most_of_the_limit),
        fresh_test(a_nearly_empty_heap_serves_any_size_under_the_limit),
        fresh_test(realloc_at_the_limit_does_without_headroom),
        fresh_test(the_callback_is_asked_until_there_is_room_or_it_gives_up),
        fresh_test(the_callback_is_asked_when_the_system_refuses),
        fresh_test(a_trim_gives_back_everything_and_says_how_much),
        fresh_test(trims_in_quick_succession_leave_a_small_working_set_alone),
        fresh_test(the_child_of_a_fork_forgets_the_other_threads),
        fresh_test(the_purger_empties_the_dirty_pages_of_a_sleeping_process),
        fresh_test(the_purger_does_not_outlive_the_programs_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
