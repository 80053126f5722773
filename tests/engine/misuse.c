/* Each misuse runs in a child, which must abort with one line that names the fault and the
 * address. */
#include "engine.h"

#include "central/span.h"
#include "sync/lock.h"

#include <stdio.h>
#include <sys/mman.h>

static const size_t sizes[] = {1,     48,    64,    200,   1000, 5000,
                               20000, 32768, 40000, 65536, MIB,  40 * MIB};

/* The parameters of the misuse at hand. */
static size_t size, count;

/* Shared with the child, which names the pointer just before it misuses it. */
static void **culprit;

static void *blame(void *pointer) { return *culprit = pointer; }

static void assert_caught(void (*misuse)(void), const char *words) {
    char address[32];
    *culprit = NULL;
    child_result result = run_in_child(misuse);
    snprintf(address, sizeof address, "%p", *culprit);
    if (!*culprit || !strstr(result.said, words) || !strstr(result.said, address))
        fail_msg("size %zu, count %zu: expected \"%s\" and %s in \"%s\"", size, count, words,
                 address, result.said);
    assert_memory_equal(result.said, "tarn: ", 6);
    assert_string_equal(strchr(result.said, '\n'), "\n");
    assert_true(WIFSIGNALED(result.status) && WTERMSIG(result.status) == SIGABRT);
}

static void assert_caught_at_each_size(void (*misuse)(void), const char *words) {
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size = sizes[i];
        assert_caught(misuse, words);
    }
}

static void *blocks[2000];

static void allocate_blocks(void) {
    for (size_t i = 0; i < count; i++) blocks[i] = tarn_malloc(size);
}

static void *free_last_twice(void *unused) {
    for (size_t i = 0; i < count; i++) tarn_free(blocks[i]);
    tarn_free(blame(blocks[count - 1]));
    return unused;
}

static void double_free(void) {
    allocate_blocks();
    free_last_twice(NULL);
}

static void double_free_on_another_thread(void) {
    allocate_blocks();
    tarn_malloc(size); /* keeps the span alive */
    run_on_thread(free_last_twice, NULL);
}

TEST(freeing_the_block_just_freed) {
    for (count = 1; count < 50; count *= 7) assert_caught_at_each_size(double_free, "double free");
}

/* The counts pass through the thread's uncached calls, its first stack and that stack's growth. */
TEST(freeing_the_block_just_freed_in_every_state_of_the_cache) {
    for (size = 48; size < 32 * KIB; size *= 24)
        for (count = 1; count < 100; count++) {
            assert_caught(double_free, "double free");
            assert_caught(double_free_on_another_thread, "double free");
        }
}

static void double_free_of_a_reused_buffer(void) {
    for (size_t round = 0; round < 200; round++) tarn_free(tarn_malloc(size));
    double_free();
}

TEST(freeing_twice_a_block_that_the_thread_keeps) {
    count = 1;
    assert_caught_at_each_size(double_free_of_a_reused_buffer, "double free");
}

static void double_free_across_a_trim(void) {
    allocate_blocks();
    tarn_free(blame(blocks[0]));
    tarn_trim();
    tarn_free(blocks[0]);
}

static void double_free_of_an_older_block(void) {
    allocate_blocks();
    tarn_free(blame(blocks[0]));
    tarn_free(blocks[1]);
    tarn_free(blocks[0]);
}

static void *free_the_culprit(void *unused) {
    tarn_free(*culprit);
    return unused;
}

static void double_free_by_two_threads(void) {
    allocate_blocks();
    tarn_free(blame(blocks[0]));
    run_on_thread(free_the_culprit, NULL);
}

static void resize_after_free(void) {
    allocate_blocks();
    tarn_free(blame(blocks[0]));
    tarn_free(blocks[1]);
    tarn_realloc(blocks[0], size);
}

TEST(other_double_frees_are_caught_at_that_call) {
    count = 40;
    assert_caught_at_each_size(double_free_by_two_threads, "double free");
    assert_caught_at_each_size(resize_after_free, "double free");
    assert_caught_at_each_size(double_free_across_a_trim, "double free");
    assert_caught_at_each_size(double_free_of_an_older_block, "double free");
}

static void free_misaligned(void) {
    allocate_blocks();
    tarn_free(blame((char *)blocks[0] + 8));
}

static void free_the_middle(void) {
    allocate_blocks();
    tarn_free(blame((char *)blocks[0] + (size < 32 ? 1 : align_up(size / 2, 16))));
    tarn_trim();
}

static void resize_the_middle(void) {
    allocate_blocks();
    tarn_realloc(blame((char *)blocks[0] + (size < 32 ? 1 : align_up(size / 2, 16))), 1);
}

TEST(interior_pointers) {
    for (count = 1; count < 50; count += 40) {
        assert_caught_at_each_size(resize_the_middle, "interior pointer");
        assert_caught_at_each_size(free_misaligned, "interior pointer");
        assert_caught_at_each_size(free_the_middle, "interior pointer");
    }
}

static void *foreign;

static void warm_up(void) {
    for (size_t i = 0; i < count; i++) tarn_free(tarn_malloc(48));
}

static void free_foreign(void) {
    warm_up();
    tarn_free(blame(foreign));
}

static void resize_foreign(void) {
    warm_up();
    tarn_realloc(blame(foreign), 100);
}

static void measure_foreign(void) {
    warm_up();
    tarn_usable_size(blame(foreign));
}

TEST(foreign_pointers) {
    _Alignas(16) char on_stack[16];
    void *from_libc = malloc(100);
    void *pointers[] = {on_stack, blocks, from_libc, culprit, (void *)16, (void *)-16, (void *)-1};
    for (size_t i = 0; i < COUNT_OF(pointers); i++)
        for (count = 0; count <= 100; count += 100) {
            foreign = pointers[i];
            assert_caught(free_foreign, "foreign");
            assert_caught(resize_foreign, "foreign");
            assert_caught(measure_foreign, "foreign");
        }
    foreign = NULL;
    free(from_libc);
}

static void resize_freed(void) {
    void *block = tarn_malloc(MIB);
    tarn_free(block);
    tarn_realloc(blame(block), 2 * MIB);
}

TEST(resizing_a_freed_large_block) { assert_caught(resize_freed, "double free"); }

static void allocate_in_handler(int number) {
    (void)number;
    tarn_free(tarn_malloc(size)); // NOLINT(bugprone-signal-handler): as crash reporters do
}

static void double_free_with_a_crash_reporter(void) {
    signal(SIGABRT, allocate_in_handler);
    alarm(60);
    allocate_blocks();
    tarn_malloc(size);
    free_last_twice(NULL);
}

TEST(a_handler_of_the_abort_can_allocate) {
    count = 1;
    assert_caught_at_each_size(double_free_with_a_crash_reporter, "double free");
}

/* The checks of the tests' own build */

static struct lock bins = {.rank = RANK_BINS}, heap = {.rank = RANK_PAGE_HEAP};

static void lock_in_the_wrong_order(void) {
    lock_acquire(&heap);
    lock_acquire(&bins);
}

static void map_under_a_bin(void) {
    lock_acquire(&bins);
    os_map(MIB, 0);
}

static void validate_a_broken_span(void) {
    span_of(tarn_malloc(100))->free_count--;
    check_heap();
}

TEST(the_checked_build_stops_on_a_broken_rule) {
    assert_stops(lock_in_the_wrong_order, "is wanted under one of rank");
    assert_stops(map_under_a_bin, "os_hot_locks_held");
    assert_stops(validate_a_broken_span, "free_count");
}

int main(void) {
    culprit = mmap(NULL, KIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(freeing_the_block_just_freed),
        cmocka_unit_test(freeing_the_block_just_freed_in_every_state_of_the_cache),
        cmocka_unit_test(freeing_twice_a_block_that_the_thread_keeps),
        cmocka_unit_test(other_double_frees_are_caught_at_that_call),
        cmocka_unit_test(interior_pointers),
        cmocka_unit_test(foreign_pointers),
        cmocka_unit_test(resizing_a_freed_large_block),
        cmocka_unit_test(a_handler_of_the_abort_can_allocate),
        cmocka_unit_test(the_checked_build_stops_on_a_broken_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
