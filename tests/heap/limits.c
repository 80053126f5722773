/* A heap's limit: changing it, its callback, and what draws on it; and moving blocks between heaps.
 * Also run in debug mode and under the profiler. */
#include "support.h"

#include "heap/private.h"

TEST(a_limit_can_be_raised_lowered_and_lifted) {
    tarn_heap *heap = limited_heap(MIB);
    void *list = NULL;
    size_t total = fill(heap, 1024, &list);
    assert_int_equal(tarn_heap_set_limit(heap, 2 * MIB), MIB);
    assert_in_range(total + fill(heap, 1024, &list), MIB + MIB / 2, 2 * MIB);
    assert_int_equal(tarn_heap_set_limit(heap, 64 * KIB), 2 * MIB);
    assert_fails(tarn_heap_alloc(heap, 100000), ENOMEM);
    free_list(&list);
    tarn_heap_set_limit(heap, 16 * KIB);
    assert_in_range(tarn_heap_get_stats(heap).backing, 0, 16 * KIB);
    assert_int_equal(tarn_heap_set_limit(heap, 0), 16 * KIB);
    assert_non_null(tarn_heap_alloc(heap, 8 * MIB));
    assert_int_equal(tarn_heap_set_limit(heap, 0), 0);
    tarn_heap_destroy(heap);
}

struct helper {
    tarn_heap *heap;
    void *reserve;
    size_t calls, size;
};

static bool free_the_reserve(size_t size, void *context) {
    struct helper *helper = context;
    helper->calls++;
    helper->size = size;
    assert_null(tarn_heap_alloc(helper->heap, MIB));
    bool had_some = helper->reserve;
    free_list(&helper->reserve);
    return had_some;
}

TEST(the_callback_may_free) {
    struct helper helper = {.heap = limited_heap(MIB)};
    fill(helper.heap, 512, &helper.reserve);
    tarn_heap_on_limit(helper.heap, free_the_reserve, &helper);
    assert_non_null(tarn_heap_alloc(helper.heap, 900000));
    assert_true(helper.calls == 1 && helper.size == 900000);
    assert_fails(tarn_heap_alloc(helper.heap, 900000), ENOMEM);
    assert_int_equal(helper.calls, 2);
    tarn_heap_destroy(helper.heap);
}

static bool double_the_limit(size_t size, void *heap) {
    (void)size;
    tarn_heap_set_limit(heap, 2 * tarn_heap_set_limit(heap, 0));
    return true;
}

TEST(the_callback_may_raise_the_limit) {
    tarn_heap *heap = limited_heap(1024);
    tarn_heap_on_limit(heap, double_the_limit, heap);
    assert_non_null(tarn_heap_alloc(heap, 3000));
    assert_non_null(tarn_heap_alloc(heap, 3 * MIB));
    assert_int_equal(tarn_heap_set_limit(heap, 0), 4 * MIB);
    tarn_heap_destroy(heap);
}

static void refund_all(struct budget *budget) { budget_refund(budget, budget_charged(budget)); }

TEST(a_dependant_shares_the_limit_gives_back_and_may_outlive_the_heap) {
    static const struct budget_kind kind = {.give_back_to_others = refund_all};
    tarn_heap *heap = limited_heap(MIB);
    struct budget budget;
    budget_init(&budget, private_budget(heap), 0);
    budget.kind = &kind;
    budget_join_parent(&budget);
    tarn_free(tarn_heap_alloc(heap, 100000));
    assert_true(budget_obtain_bytes(&budget, MIB));
    assert_false(budget_obtain_bytes(&budget, MIB + 1));
    assert_true(budget_obtain_bytes(&budget, MIB));
    assert_int_equal(tarn_heap_get_stats(heap).backing, MIB);
    assert_non_null(tarn_heap_alloc(heap, 100000));
    assert_int_equal(budget_charged(&budget), 0);
    tarn_heap_destroy(heap);
    assert_true(budget_obtain_bytes(&budget, 2 * MIB));
    refund_all(&budget);
    budget_leave_parent(&budget);
}

TEST(realloc_puts_its_result_in_the_heap_that_it_is_given) {
    tarn_heap *first = limited_heap(MIB), *second = limited_heap(0);
    assert_null(tarn_heap_of(NULL));
    for (size_t size = 1; size < MIB / 4; size *= 7) {
        char *block = tarn_heap_realloc(first, NULL, size);
        block[size - 1] = 'x';
        tarn_heap *const stops[] = {first, second, NULL, first};
        for (size_t i = 0; i < COUNT_OF(stops); i++) {
            block = tarn_heap_realloc(stops[i], block, size + i);
            assert_true(tarn_heap_of(block) == stops[i] && block[size - 1] == 'x');
        }
        assert_fails(tarn_heap_realloc(first, block, 2 * MIB), ENOMEM);
        assert_null(tarn_heap_realloc(second, block, 0));
        assert_int_equal(live_blocks(first) + live_blocks(second), 0);
    }
    void *survivor = tarn_heap_alloc(second, 100);
    assert_fails(tarn_heap_realloc(first, survivor, 2 * MIB), ENOMEM);
    assert_ptr_equal(tarn_heap_of(survivor), second);
    tarn_heap_release(second);
    assert_null(tarn_heap_of(survivor));
    survivor = tarn_heap_realloc(first, survivor, 100);
    assert_ptr_equal(tarn_heap_of(survivor), first);
    tarn_heap_destroy(first);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_limit_can_be_raised_lowered_and_lifted),
        cmocka_unit_test(the_callback_may_free),
        cmocka_unit_test(realloc_puts_its_result_in_the_heap_that_it_is_given),
        cmocka_unit_test(the_callback_may_raise_the_limit),
        cmocka_unit_test(a_dependant_shares_the_limit_gives_back_and_may_outlive_the_heap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
