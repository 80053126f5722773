/* As much of cmocka as the portable tests use, for platforms that Debian has not built it for.
 * The first failure ends the program. */
#ifndef TARN_TESTS_STAND_IN_CMOCKA_H
#define TARN_TESTS_STAND_IN_CMOCKA_H

#include <inttypes.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define fail_msg(...)                                                                              \
    (printf("%s:%d: ", __FILE__, __LINE__), printf(__VA_ARGS__), puts(""), fflush(stdout), _Exit(1))
#define print_message printf

#define assert_true(value) ((value) ? (void)0 : fail_msg("%s", #value))
#define assert_false(value) assert_true(!(value))
#define assert_null assert_false
#define assert_non_null assert_true
#define assert_ptr_equal(a, b) assert_true((const void *)(a) == (const void *)(b))
#define assert_ptr_not_equal(a, b) assert_true((const void *)(a) != (const void *)(b))
#define assert_int_not_equal(a, b) assert_true((uintmax_t)(a) != (uintmax_t)(b))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)
#define assert_memory_equal(a, b, size) assert_true(memcmp(a, b, size) == 0)

#define assert_in_range(value, least, most)                                                        \
    do {                                                                                           \
        uintmax_t value_ = (uintmax_t)(value);                                                     \
        if (value_ < (uintmax_t)(least) || value_ > (uintmax_t)(most))                             \
            fail_msg("%s is %" PRIuMAX, #value, value_);                                           \
    } while (0)

#define assert_int_equal(value, expected)                                                          \
    do {                                                                                           \
        uintmax_t expected_ = (uintmax_t)(expected);                                               \
        assert_in_range(value, expected_, expected_);                                              \
    } while (0)

typedef void (*CMUnitTestFunction)(void **state);
typedef int test_fixture(void **state);

struct CMUnitTest {
    const char *name;
    CMUnitTestFunction test_func;
    test_fixture *setup, *teardown;
    void *initial_state;
};

#define cmocka_unit_test_setup_teardown(body, setup, teardown)                                     \
    { #body, body, setup, teardown, NULL }
#define cmocka_unit_test_setup(body, setup) cmocka_unit_test_setup_teardown(body, setup, NULL)
#define cmocka_unit_test_teardown(body, end) cmocka_unit_test_setup_teardown(body, NULL, end)
#define cmocka_unit_test(body) cmocka_unit_test_setup_teardown(body, NULL, NULL)

static jmp_buf skipped_test __attribute__((unused));
#define skip() (puts("skipped"), longjmp(skipped_test, 1))

static inline void run_test(const struct CMUnitTest *test, void *state) {
    if (test->initial_state) state = test->initial_state;
    puts(test->name);
    fflush(stdout);
    assert_false(test->setup && test->setup(&state));
    if (!setjmp(skipped_test)) test->test_func(&state);
    assert_false(test->teardown && test->teardown(&state));
}

static inline int run_tests(const struct CMUnitTest *tests, size_t count, test_fixture *setup,
                            test_fixture *teardown) {
    void *state = NULL;
    assert_false(setup && setup(&state));
    for (size_t i = 0; i < count; i++) run_test(&tests[i], state);
    return teardown && teardown(&state);
}

#define cmocka_run_group_tests(tests, setup, teardown)                                             \
    run_tests(tests, sizeof(tests) / sizeof *(tests), setup, teardown)

#endif
