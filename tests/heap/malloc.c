/* tarn_heap_use with libtarn-malloc, where it catches the C library's own calls. */
#include "support.h"

#include <stdio.h>

TEST(the_c_library_counts_against_the_limit_and_survives_a_release) {
    tarn_heap *heap = limited_heap(MIB);
    char *text = NULL;
    size_t length = 0;
    tarn_heap_use(heap);
    FILE *stream = open_memstream(&text, &length);
    char *copy = strdup("escaped");
    void *too_much = malloc(MIB);
    size_t survivors = tarn_heap_release(heap);

    bool refused = !too_much;
    free(too_much);
    assert_true(refused && survivors >= 3);
    fprintf(stream, "%s%*s", copy, (int)(2 * MIB), "");
    fclose(stream);
    assert_int_equal(length, 2 * MIB + 7);
    assert_memory_equal(text, "escaped ", 8);
    free(text);
    free(copy);
}

/* Both kinds of block come from one call site, or malloc would keep them apart by itself. */
__attribute__((noinline)) static void *filled(size_t size) { return memset(malloc(size), 1, size); }

/* Makes 60 MiB of temporaries in `task`, with 0.6 MiB of records among them, and returns what is
 * still resident after the task and a trim. */
static size_t left_after_task(tarn_heap *task) {
    void *temporaries = NULL, *records = NULL;
    uint64_t seed = 1;
    tarn_trim();
    size_t before = resident_bytes();
    for (size_t i = 0, total = 0; total < 60 * MIB; i++) {
        size_t size = 16 + random_below(&seed, 240);
        bool lasting = i % 101 == 0;
        tarn_heap_use(lasting ? NULL : task);
        void **block = filled(size), **list = lasting ? &records : &temporaries;
        *block = *list;
        *list = block;
        total += lasting ? 0 : size;
    }
    free_list(&temporaries);
    tarn_heap_release(task);
    tarn_trim();
    size_t after = resident_bytes();
    free_list(&records);
    return after > before ? after - before : 0;
}

TEST(temporaries_stay_out_of_the_lasting_heap) {
    size_t apart = left_after_task(tarn_heap_create(NULL)), mixed = left_after_task(NULL);
    print_message("left: %zu KiB with a private heap, %zu KiB without\n", apart / KIB, mixed / KIB);
    assert_true(apart < 4 * MIB);
    assert_true(mixed > 8 * MIB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_c_library_counts_against_the_limit_and_survives_a_release),
        cmocka_unit_test(temporaries_stay_out_of_the_lasting_heap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
