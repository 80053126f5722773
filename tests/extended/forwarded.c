/* A second copy of Tarn hands the extended calls to the first, even when it is called by handle. */
#include "extended/pattern.h"

#include <tarn/malloc.h>

#include <dlfcn.h>

#define SECOND(name) ((__typeof__(name) *)dlsym(second, #name))

TEST(the_second_copy_works_on_the_heap_of_the_first) {
    void *second = dlopen(SECOND_COPY, RTLD_NOW);
    assert_non_null(second);
    assert_true(SECOND(tarn_owns) != tarn_owns);
    assert_int_equal(SECOND(tarn_good_size)(100), 112);

    tarn_free(memset(tarn_aligned_alloc(4096, 100), 1, 100));
    void *block = SECOND(tarn_aligned_calloc)(4096, 1, 100);
    assert_true((uintptr_t)block % 4096 == 0 && is_zero(block, 0, 100));
    assert_true(tarn_owns(block) && SECOND(tarn_owns)(block) && !SECOND(tarn_owns)(&block));
    fill(block, 100, 0);
    block = SECOND(tarn_aligned_realloc)(block, 64 * KIB, MIB);
    assert_true((uintptr_t)block % (64 * KIB) == 0 && is_filled(block, 100, 0));
    assert_true(SECOND(tarn_resize)(block, MIB / 2));
    assert_int_equal(tarn_usable_size(block), MIB / 2);
    tarn_free(block);

    static void *blocks[20000];
    size_t moves = 0;
    for (size_t i = 0; i < COUNT_OF(blocks); i++) blocks[i] = tarn_malloc(200);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        if (i % 10) tarn_free(blocks[i]);
    for (size_t i = 0; i < COUNT_OF(blocks); i += 10)
        moves += SECOND(tarn_defragment)(blocks[i]) != blocks[i];
    assert_true(moves > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_second_copy_works_on_the_heap_of_the_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
