/* A program written for jemalloc. It expects only what jemalloc's manual promises. */
#include "extended/pattern.h"

#include <jemalloc/jemalloc.h>
#include <stdio.h>

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

TEST(blocks_pass_between_the_two_families) {
    free(mallocx(100, 0));
    sdallocx(malloc(100), 100, 0);
    sdallocx(malloc(100), nallocx(100, 0), 0);
    dallocx(realloc(rallocx(calloc(1, 10), 5000, 0), 100000), MALLOCX_TCACHE_NONE);
    free(mallocx(100, MALLOCX_ARENA(0) | MALLOCX_TCACHE_NONE));
}

TEST(flags_hold_through_every_call) {
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        int shift = round % 3 ? (int)random_below(&seed, 16) : 0;
        int flags = MALLOCX_LG_ALIGN(shift) | (round % 2 ? MALLOCX_ZERO : 0);
        size_t size = random_size(&seed), before = 0;
        char *block = mallocx(size, flags);
        for (int step = 0;; step++) {
            size_t real = sallocx(block, flags);
            assert_int_equal((uintptr_t)block % ((size_t)1 << shift), 0);
            assert_int_equal(real, malloc_usable_size(block));
            assert_true(real >= size);
            if (!step) assert_in_range(nallocx(size, flags), size, real);
            assert_true(is_filled(block, least(before, size), 0));
            if (flags & MALLOCX_ZERO) assert_true(is_zero(block, before, real));
            fill(block, before = real, 0);
            if (step == 6) break;

            size = random_size(&seed);
            if (step % 2) {
                block = rallocx(block, size, flags);
            } else {
                /* jemalloc 5.3 returns the old size if it grows a block without the extra. */
                real = xallocx(block, size, size < before ? (before - size) / 2 : 0, flags);
                assert_int_equal(real, sallocx(block, 0));
                assert_true(real >= least(size, before));
                size = least(size, real);
            }
        }
        dallocx(block, flags);
    }
}

TEST(impossible_requests_fail_cleanly) {
    volatile size_t huge = SIZE_MAX - 9;
    void *block = mallocx(100, 0);
    assert_int_equal(nallocx(huge, 0), 0);
    assert_int_equal(nallocx(1, MALLOCX_LG_ALIGN(63)), 0);
    assert_null(mallocx(huge, MALLOCX_ZERO));
    assert_null(mallocx(1, MALLOCX_LG_ALIGN(63)));
    assert_null(rallocx(block, huge, MALLOCX_ZERO));
    assert_int_equal(xallocx(block, huge, 0, 0), sallocx(block, 0));
    assert_true(xallocx(block, 100, SIZE_MAX - 100, 0) >= 100);
    dallocx(block, 0);
}

static size_t total(const char *name) {
    uint64_t epoch = 1;
    size_t value, size = sizeof value;
    assert_int_equal(mallctl("epoch", NULL, NULL, &epoch, sizeof epoch), 0);
    assert_int_equal(mallctl(name, &value, &size, NULL, 0), 0);
    return value;
}

TEST(totals_follow_the_heap_and_a_purge_lowers_them) {
    size_t before = total("stats.allocated");
    void *block = memset(malloc(30 * MIB), 1, 30 * MIB);
    assert_in_range(total("stats.allocated"), before + 25 * MIB, before + 35 * MIB);
    assert_true(total("stats.active") >= total("stats.allocated"));
    assert_true(total("stats.mapped") >= total("stats.active"));
    assert_in_range(total("stats.metadata"), 1, 30 * MIB);
    assert_true(total("stats.retained") < SIZE_MAX / 2);
    size_t resident = total("stats.resident");
    assert_true(resident >= total("stats.active"));
    free(block);
    assert_int_equal(mallctl("thread.tcache.flush", NULL, NULL, NULL, 0), 0);
    assert_int_equal(mallctl("arena.0.decay", NULL, NULL, NULL, 0), 0);
    assert_int_equal(mallctl("arena.4096.purge", NULL, NULL, NULL, 0), 0);
    assert_true(total("stats.resident") < resident - 25 * MIB);
}

TEST(controls_name_what_is_wrong) {
    static const char *const unknown[] = {"",
                                          "stats",
                                          "stats.allocatedx",
                                          "stats.allocated.x",
                                          "arena.x.purge",
                                          "arena.4000.purge",
                                          "arena..purge",
                                          "arena.18446744073709551616000.purge"};
    size_t value = 0, size = sizeof value;
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        assert_int_equal(mallctl(unknown[i], NULL, NULL, NULL, 0), ENOENT);
    assert_int_equal(mallctl("stats.allocated", NULL, NULL, &value, size), EPERM);
    assert_int_equal(mallctl("arena.0.purge", &value, &size, NULL, 0), EPERM);
    assert_int_equal(mallctl("epoch", NULL, NULL, &value, 1), EINVAL);
    size = 2;
    assert_int_equal(mallctl("stats.allocated", &value, &size, NULL, 0), EINVAL);
    assert_true(size == 2 && value <= UINT16_MAX);
}

TEST(a_mib_stands_for_its_name) {
    size_t mib[8], length = COUNT_OF(mib);
    unsigned arenas = 0;
    size_t size = sizeof arenas;
    assert_int_equal(mallctlnametomib("arenas.narenas", mib, &length), 0);
    assert_int_equal(mallctlbymib(mib, length, &arenas, &size, NULL, 0), 0);
    assert_true(length == 2 && arenas > 0);

    length = 3;
    assert_int_equal(mallctlnametomib("no.such.name", mib, &length), ENOENT);
    assert_int_equal(mallctlnametomib("arena.0.purge", mib, &length), 0);
    mib[1] = MALLCTL_ARENAS_ALL;
    assert_int_equal(mallctlbymib(mib, length, NULL, NULL, NULL, 0), 0);
    assert_int_equal(mallctlbymib(mib, 1, NULL, NULL, NULL, 0), ENOENT);
    mib[1] = 4000;
    assert_int_equal(mallctlbymib(mib, length, NULL, NULL, NULL, 0), ENOENT);
}

static void keep_first(void *first, const char *text) {
    if (!*(char *)first) *(char *)first = *text;
}

TEST(statistics_go_to_the_callback) {
    char text = 0, json = 0;
    malloc_stats_print(keep_first, &text, NULL);
    malloc_stats_print(keep_first, &json, "aJ");
    assert_true(text && text != '{' && json == '{');
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_pass_between_the_two_families),
        cmocka_unit_test(flags_hold_through_every_call),
        cmocka_unit_test(impossible_requests_fail_cleanly),
        cmocka_unit_test(totals_follow_the_heap_and_a_purge_lowers_them),
        cmocka_unit_test(controls_name_what_is_wrong),
        cmocka_unit_test(a_mib_stands_for_its_name),
        cmocka_unit_test(statistics_go_to_the_callback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
