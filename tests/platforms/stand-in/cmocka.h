/* As much of cmocka as the portable tests use, for platforms that Debian has not built it for.
 * The first failure ends the program. */
#ifndef TARN_TESTS_STAND_IN_CMOCKA_H
#define TARN_TESTS_STAND_IN_CMOCKA_H

#include <inttypes.h>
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

struct CMUnitTest {
    const char *name;
    void (*body)(void **state);
};

#define cmocka_unit_test(body)                                                                     \
    { #body, body }

static inline int run_each_test(const struct CMUnitTest *tests, size_t count, int (*setup)(void **),
                                int (*teardown)(void **)) {
    void *state = NULL;
    if (setup && setup(&state)) return 1;
    for (size_t i = 0; i < count; i++) {
        puts(tests[i].name);
        fflush(stdout);
        tests[i].body(&state);
    }
    return teardown && teardown(&state);
}

#define cmocka_run_group_tests(tests, setup, teardown)                                             \
    run_each_test(tests, sizeof(tests) / sizeof *(tests), setup, teardown)

#endif
