/* The OS layer: virtual memory, locks and thread hooks. */
#include "engine.h"

#include "os/process.h"
#include "sync/lock.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

static char *mapped(size_t size, int byte) {
    char *start = os_map(size, 0);
    assert_non_null(start);
    return memset(start, byte, size);
}

TEST(mappings_are_aligned_and_zero) {
    for (size_t alignment = os_page_size; alignment <= 64 * MIB; alignment *= 4) {
        char *start = os_map(3 * os_page_size, alignment);
        assert_non_null(start);
        assert_int_equal((uintptr_t)start % alignment, 0);
        assert_true(holds_only(start, 0, 3 * os_page_size));
        assert_true(os_unmap(start, 3 * os_page_size));
        assert_false(is_mapped(start));
    }
}

TEST(refusals_leave_errno_alone) {
    errno = EDOM;
    assert_null(os_map(-os_page_size, 0));
    assert_null(os_map(-os_page_size, 2 * MIB));
    assert_false(os_unmap((void *)1, os_page_size));
    assert_int_equal(errno, EDOM);
}

TEST(mapping_at_an_address_replaces_nothing) {
    char *start = mapped(3 * os_page_size, 1), *middle = start + os_page_size;
    assert_true(os_unmap(middle, os_page_size));
    assert_false(os_map_at(middle, 2 * os_page_size));
    assert_true(os_map_at(middle, os_page_size));
    assert_true(holds_only(middle, 0, os_page_size));
    assert_true(holds_only(middle + os_page_size, 1, os_page_size));
}

TEST(a_purge_zeroes_its_range_and_no_more) {
    char *start = mapped(4 * os_page_size, 1);
    assert_true(os_purge(start + os_page_size, 2 * os_page_size));
    assert_int_equal(bytes_in_core(start, 4 * os_page_size), 2 * os_page_size);
    assert_true(holds_only(start, 1, os_page_size));
    assert_true(holds_only(start + os_page_size, 0, 2 * os_page_size));
    assert_true(holds_only(start + 3 * os_page_size, 1, os_page_size));
}

/* By system call, since sanitizers make mlock do nothing. */
TEST(a_purge_of_locked_pages_fails_and_keeps_them) {
    char *start = mapped(os_page_size, 7);
    assert_int_equal(syscall(SYS_mlock, start, os_page_size), 0);
    assert_false(os_purge(start, os_page_size));
    assert_true(holds_only(start, 7, os_page_size));
}

static void move_or_keep(char *from, size_t size) {
    char *to = mapped(size, 2);
    bool moved = os_move(from, to, size);
    assert_true(holds_only(from, moved ? 0 : 1, size));
    assert_true(!moved || holds_only(to, 1, size));
    memset(to, 3, size);
}

TEST(a_move_is_whole_or_not_at_all) {
    move_or_keep(mapped(4 * MIB, 1), 4 * MIB);

    char *two_mappings = mapped(4 * MIB, 1);
    assert_int_equal(madvise(two_mappings + MIB, MIB, MADV_DONTDUMP), 0);
    move_or_keep(two_mappings, 4 * MIB);
}

static void write_to_protected_page(void) {
    char *start = mapped(os_page_size, 1);
    if (os_protect(start, os_page_size, false)) *(volatile char *)start = 2;
}

TEST(protection_can_be_set_and_lifted) {
    int status = run_in_child(write_to_protected_page).status;
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);

    char *start = mapped(os_page_size, 1);
    assert_true(os_protect(start, os_page_size, false) && os_protect(start, os_page_size, true));
    assert_true(holds_only(start, 1, os_page_size));
}

TEST(a_call_that_is_made_to_fail_does_nothing) {
    char *start = mapped(MIB, 1), *other = mapped(MIB, 2);
    fail_os_calls(~0u);
    assert_null(os_map(MIB, 0));
    assert_false(os_unmap(start, MIB) || os_purge(start, MIB) || os_move(start, other, MIB) ||
                 os_advise_huge(start, MIB, true) || os_protect(start, MIB, false));
    assert_true(holds_only(start, 1, MIB) && holds_only(other, 2, MIB));
    for (size_t call = 0; call < COUNT_OF(os_calls); call++) assert_int_equal(os_calls[call], 1);
}

TEST(variables_are_found_by_their_whole_name) {
    setenv("TARN_TEST_LONGER", "no", true);
    assert_null(os_environment("TARN_TEST"));
    setenv("TARN_TEST", "a=b", true);
    assert_string_equal(os_environment("TARN_TEST"), "a=b");
    assert_null(os_environment("TARN_TEST_"));
    clearenv();
    assert_null(os_environment("TARN_TEST"));
}

static struct lock lock;

TEST(a_held_lock_cannot_be_had) {
    assert_true(lock_try(&lock));
    assert_false(lock_try(&lock));
    lock_release(&lock);
    assert_true(lock_try(&lock));
}

TEST(the_holder_of_all_locks_passes_through_them) {
    lock_acquire(&lock);
    locks_bypassed = true;
    lock_acquire(&lock);
    lock_release(&lock);
    locks_bypassed = false;
    assert_false(lock_try(&lock));
}

static void *wait_for_lock(void *processor_time) {
    lock_acquire(&lock);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, processor_time);
    lock_release(&lock);
    return NULL;
}

TEST(waiters_sleep_and_all_get_their_turn) {
    enum { WAITERS = 3, HELD_MILLISECONDS = 300 };
    pthread_t threads[WAITERS];
    struct timespec spent[WAITERS];
    lock_acquire(&lock);
    for (size_t i = 0; i < WAITERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, wait_for_lock, &spent[i]), 0);
    usleep(HELD_MILLISECONDS * 1000);
    lock_release(&lock);
    for (size_t i = 0; i < WAITERS; i++) {
        pthread_join(threads[i], NULL);
        assert_true(spent[i].tv_sec == 0 && spent[i].tv_nsec < HELD_MILLISECONDS / 4 * 1000000);
    }
}

static int endings;
static void count_ending(void) { endings++; }

static void *watch_if(void *wanted) {
    if (wanted) os_thread_watch();
    return NULL;
}

TEST(the_exit_hook_runs_in_watched_threads) {
    os_thread_on_exit(count_ending);
    run_on_thread(watch_if, NULL);
    assert_int_equal(endings, 0);
    run_on_thread(watch_if, &endings);
    assert_int_equal(endings, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fresh_test(mappings_are_aligned_and_zero),
        fresh_test(refusals_leave_errno_alone),
        fresh_test(mapping_at_an_address_replaces_nothing),
        fresh_test(a_purge_zeroes_its_range_and_no_more),
        fresh_test(a_purge_of_locked_pages_fails_and_keeps_them),
        fresh_test(a_move_is_whole_or_not_at_all),
        fresh_test(protection_can_be_set_and_lifted),
        fresh_test(a_call_that_is_made_to_fail_does_nothing),
        fresh_test(variables_are_found_by_their_whole_name),
        fresh_test(a_held_lock_cannot_be_had),
        fresh_test(the_holder_of_all_locks_passes_through_them),
        fresh_test(waiters_sleep_and_all_get_their_turn),
        fresh_test(the_exit_hook_runs_in_watched_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
