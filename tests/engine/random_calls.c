/* Seeded random calls against the model, under each setting that changes the engine's paths. */
#include "model.h"

#include "page/page.h"

enum { ROUNDS = 30, STEPS = 500 };

static struct model model = {.largest = 10 * MIB};

static void *take_a_turn(void *unused) {
    model_run(&model, STEPS);
    model_check(&model, 1);
    assert_true(!page_counts().limit || page_counts().held <= page_counts().limit);
    return unused;
}

/* Every third turn is a new thread's, so that blocks cross shards and caches come and go. */
static void play(uint64_t seed) {
    const char *other_seed = getenv("TARN_TEST_SEED");
    model.seed = seed + (other_seed ? strtoull(other_seed, NULL, 10) << 8 : 0);
    for (size_t round = 0; round < ROUNDS; round++) {
        if (round % 3 == 2)
            run_on_thread(take_a_turn, NULL);
        else
            take_a_turn(NULL);
    }
    model_clear(&model);
    tarn_trim();
    check_heap_holds(0);
    assert_int_equal(page_counts().taken, 0);
}

TEST(by_default) {
    play(1);
    assert_int_equal(page_counts().resident, 0);
}

TEST(with_huge_blocks) {
    model.largest = 80 * MIB;
    play(2);
}

TEST(retaining_nothing_on_small_pages) {
    use_options("retain=0,huge_pages=0");
    play(3);
}

TEST(against_a_limit) {
    tarn_set_limit(12 * MIB);
    model.may_refuse = true;
    play(4);
    assert_true(model.refusals > 0);
}

TEST(where_nothing_can_be_given_back) {
    fail_os_calls(1 << OS_PURGE | 1 << OS_UNMAP | 1 << OS_MOVE);
    play(5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fresh_test(by_default),
        fresh_test(with_huge_blocks),
        fresh_test(retaining_nothing_on_small_pages),
        fresh_test(against_a_limit),
        fresh_test(where_nothing_can_be_given_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
