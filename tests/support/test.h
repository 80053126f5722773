/* What every cmocka test includes: cmocka itself, checks of errno, and a seeded random source. */
#ifndef TARN_TESTS_TEST_H
#define TARN_TESTS_TEST_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* cmocka's signature for a test that keeps no state. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* Evaluating `failed` gives true, and sets errno to `error`. */
#define assert_refused(failed, error)                                                              \
    do {                                                                                           \
        errno = 0;                                                                                 \
        assert_true(failed);                                                                       \
        assert_int_equal(errno, error);                                                            \
    } while (0)

#define assert_fails(call, error) assert_refused((call) == NULL, error)

static inline uint32_t random_next(uint64_t *seed) {
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*seed >> 32);
}

static inline size_t random_below(uint64_t *seed, size_t bound) {
    return (size_t)((uint64_t)random_next(seed) * bound >> 32);
}

#endif
