/* What libraries ask when they find jemalloc's names, and where Tarn promises more than jemalloc's
 * manual does. */
#include "extended/pattern.h"

#include <jemalloc/jemalloc.h>
#include <tarn/malloc.h>

TEST(folly_and_rocksdb_are_told_to_fall_back) {
    void *value = NULL;
    size_t size = sizeof value;
    assert_int_equal(mallctl("thread.allocatedp", &value, &size, NULL, 0), ENOENT);
    assert_int_equal(mallctl("arenas.create", &value, &size, NULL, 0), ENOENT);
    assert_null(value);
}

TEST(mariadb_gets_a_version_to_print) {
    const char *version = NULL;
    size_t size = sizeof version;
    mallctl("version", (void *)&version, &size, NULL, 0);
    assert_string_equal(version, "5.3.0-tarn-" TARN_VERSION);
}

TEST(nallocx_is_exact) {
    for (int shift = 0; shift <= 16; shift++) {
        for (size_t size = 1; size < 200 * KIB; size += 1 + size / 24) {
            void *block = mallocx(size, MALLOCX_LG_ALIGN(shift));
            assert_int_equal(nallocx(size, MALLOCX_LG_ALIGN(shift)), sallocx(block, 0));
            free(block);
        }
    }
}

TEST(xallocx_settles_for_less_than_the_extra) {
    void *block = mallocx(8 * MIB, 0);
    assert_int_equal(xallocx(block, 3 * MIB, 0, 0), 3 * MIB);
    assert_int_equal(xallocx(block, 4 * MIB, SIZE_MAX / 2, 0), 4 * MIB);
    free(block);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folly_and_rocksdb_are_told_to_fall_back),
        cmocka_unit_test(mariadb_gets_a_version_to_print),
        cmocka_unit_test(nallocx_is_exact),
        cmocka_unit_test(xallocx_settles_for_less_than_the_extra),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
