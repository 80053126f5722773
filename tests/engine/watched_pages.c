/* Which frees the sampler takes off the fast path. */
#include "engine.h"

#include "central/central.h"
#include "central/span.h"
#include "runtime/world.h"

static bool is_checked(const void *block) { return address_tag(block) == TAG_CHECKED; }

TEST(only_the_page_of_a_watched_block_is_checked) {
    static char *blocks[4096];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) blocks[i] = filled(256, 1);
    char *first = blocks[COUNT_OF(blocks) - 1000], *second = NULL;
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        if (span_of(blocks[i]) == span_of(first) && page_of(blocks[i]) != page_of(first))
            second = blocks[i];
    assert_non_null(second);

    central_watch(first, true);
    assert_true(is_checked(first) && !is_checked(second));
    central_watch(second, true);
    central_watch(first, false);
    assert_true(is_checked(second));

    /* The span thins out and is purged around its last block, which stays watched. */
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        if (blocks[i] != second) tarn_free(blocks[i]);
    tarn_trim();
    assert_true(is_checked(second));
    world_validate();
    central_watch(second, false);
    world_validate();
}

int main(void) {
    const struct CMUnitTest tests[] = {fresh_test(only_the_page_of_a_watched_block_is_checked)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
