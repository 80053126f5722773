/* The sampling is fair, whatever the size and the function. TARN_OPTIONS turns it on. */
#include "profile/sampled.h"

static void *by_calloc(size_t size) { return tarn_calloc(1, size); }
static void *by_alignment(size_t size) { return tarn_aligned_alloc(64, size); }
static void *by_realloc(size_t size) { return tarn_realloc(tarn_malloc(1), size); }

/* Each estimate rests on 2,000 samples or more, so 15% is over six standard deviations. */
TEST(weights_add_up_to_the_number_of_blocks) {
    const struct {
        void *(*allocate)(size_t);
        size_t size, count;
    } ways[] = {{tarn_malloc, 16, 4000000},     {by_alignment, 4 * KIB, 250000},
                {by_realloc, 8 * KIB, 130000},  {by_calloc, 2 * KIB, 480000},
                {tarn_malloc, 32 * KIB, 32000}, {tarn_malloc, 100 * KIB, 12000}};
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        double total = 0;
        for (size_t i = 0; i < ways[way].count; i++) {
            void *block = ways[way].allocate(ways[way].size);
            if (is_marked(block)) total += weight_of(block);
            tarn_free(block);
        }
        assert_in_range((size_t)total, ways[way].count / 100 * 85, ways[way].count / 100 * 115);
    }
    assert_no_samples();
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(weights_add_up_to_the_number_of_blocks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
