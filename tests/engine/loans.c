/* Shelves that borrow room once the caches' budget is spent. */
#include "engine.h"

#include "malloc/thread.h"
#include "tcache/ration.h"

static void *blocks[48];

/* Returns what other caches have then taken, which is the whole budget. */
static size_t spend_the_budget(void) {
    size_t others = 0;
    while (ration_may_grow(0, 64 * KIB)) ration_change(&others, 0, 64 * KIB);
    return others;
}

/* The buffers stay live. */
static void replace_buffers(size_t count, size_t steps, size_t most, uint64_t seed) {
    while (steps--) {
        void **slot = &blocks[random_below(&seed, count)];
        tarn_free(*slot);
        *slot = tarn_malloc(64 * KIB + random_below(&seed, most - 64 * KIB));
    }
}

static void replace_buffers_with_no_ration_left(size_t count) {
    spend_the_budget();
    replace_buffers(count, 20000, 256 * KIB, 1);
}

static void free_buffers(size_t count) {
    for (size_t i = 0; i < count; i++) tarn_free(blocks[i]);
    memset(blocks, 0, count * sizeof *blocks);
}

TEST(a_shelf_borrows_room_until_its_thread_frees_everything) {
    replace_buffers_with_no_ration_left(16);
    assert_in_range(self.cache->shelf.loan * PAGE_BYTES, MIB, 3 * MIB);
    check_heap_holds(16);

    free_buffers(16);
    assert_int_equal(self.cache->shelf.loan, 0);
    assert_int_equal(caches_count_shelved(), 0);
    check_heap_holds(0);
}

TEST(a_thread_that_holds_one_buffer_owes_nothing_once_it_is_freed) {
    replace_buffers_with_no_ration_left(1);
    tarn_free(blocks[0]);
    assert_int_equal(self.cache->shelf.loan, 0);
}

TEST(a_thread_that_has_freed_its_few_buffers_owes_nothing) {
    spend_the_budget();
    for (size_t trial = 0; trial < 600; trial++) {
        size_t count = 1 + trial % 13;
        replace_buffers(count, 2000, 512 * KIB, trial + 1);
        free_buffers(count);
        assert_int_equal(self.cache->shelf.loan, 0);
        cache_flush(self.cache);
    }
}

TEST(buffers_that_were_resized_and_freed_secure_no_loan) {
    for (size_t i = 0; i < 100; i++) {
        tarn_free(tarn_realloc(tarn_malloc(256 * KIB), MIB));
        tarn_free(tarn_realloc(tarn_malloc(512 * KIB), 64 * KIB));
    }
    replace_buffers_with_no_ration_left(16);
    free_buffers(16);
    assert_int_equal(self.cache->shelf.loan, 0);
}

TEST(a_loan_becomes_ration_when_the_budget_allows) {
    size_t others = spend_the_budget();
    replace_buffers(16, 20000, 256 * KIB, 1);
    size_t loan = self.cache->shelf.loan;
    ration_change(&others, others, 0);
    for (size_t round = 0; round < 500; round++) {
        for (size_t i = 16; i < 48; i++) blocks[i] = tarn_malloc(256 * KIB);
        for (size_t i = 16; i < 48; i++) tarn_free(blocks[i]);
        assert_true(self.cache->shelf.room * PAGE_BYTES <= 4 * MIB);
    }
    assert_true(self.cache->shelf.loan < loan);
}

static void *borrow(void *loan) {
    replace_buffers_with_no_ration_left(16);
    *(size_t *)loan = self.cache->shelf.loan;
    return NULL;
}

TEST(a_thread_repays_when_it_ends) {
    size_t loan = 0;
    run_on_thread(borrow, &loan);
    assert_int_not_equal(loan, 0);
    assert_int_equal(caches_count_shelved(), 0);
}

TEST(a_new_limit_calls_in_a_loan) {
    replace_buffers_with_no_ration_left(16);
    assert_int_not_equal(self.cache->shelf.loan, 0);
    tarn_set_limit(500 * MIB);
    cache_review(self.cache, 1);
    assert_int_equal(self.cache->shelf.loan, 0);
}

TEST(nothing_is_lent_under_a_limit) {
    tarn_set_limit(500 * MIB);
    replace_buffers_with_no_ration_left(16);
    assert_int_equal(self.cache->shelf.loan, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fresh_test(a_shelf_borrows_room_until_its_thread_frees_everything),
        fresh_test(a_thread_that_holds_one_buffer_owes_nothing_once_it_is_freed),
        fresh_test(a_thread_that_has_freed_its_few_buffers_owes_nothing),
        fresh_test(buffers_that_were_resized_and_freed_secure_no_loan),
        fresh_test(a_loan_becomes_ration_when_the_budget_allows),
        fresh_test(a_thread_repays_when_it_ends),
        fresh_test(a_new_limit_calls_in_a_loan),
        fresh_test(nothing_is_lent_under_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
