/* Fails the Nth call to the system, for every N of a mixed workload: that call alone, or it and all
 * that follow. Requests get a clean NULL or succeed, live data and invariants hold, and afterwards
 * the heap works and gives everything back. */
#include "model.h"

#include "page/page.h"

#include <sys/mman.h>

enum { NOT_REACHED = 42 };

static struct model model = {.seed = 1, .largest = 300 * KIB, .may_refuse = true};
static size_t calls, first_failing, last_failing;

/* Shared with the children. */
static struct {
    size_t failed[OS_PROTECT + 1];
    size_t refusals;
} * seen;

static bool fail_in_range(enum os_call call) {
    bool fails = ++calls >= first_failing && calls <= last_failing;
    seen->failed[call] += fails;
    return fails;
}

static void *newcomer(void *unused) {
    model_run(&model, 100);
    return unused;
}

/* The second block stands in the way of the first, which has to move. */
static void use_huge_blocks(void) {
    struct held *first = &model.slots[0], *second = &model.slots[1];
    model_free(second);
    model_resize(&model, first, 32 * MIB);
    model_resize(&model, second, 5 * MIB);
    model_resize(&model, second, 7 * MIB);
    model_resize(&model, first, 41 * MIB);
    model_check(&model, 1);
    model_resize(&model, first, 3 * MIB);
    model_free(second);

    char *zeroed = tarn_calloc(5, MIB);
    assert_true(!zeroed || holds_only(zeroed, 0, 5 * MIB));
    tarn_free(zeroed);
}

static void workload(void **unused) {
    (void)unused;
    os_should_fail = fail_in_range;
    model_run(&model, 100);
    run_on_thread(newcomer, NULL);
    model_check(&model, 1);
    use_huge_blocks();
    for (size_t i = 0; i < MODEL_SLOTS; i++)
        if (i % 128) model_free(&model.slots[i]);
    tarn_trim();
    model_check(&model, 1);
    seen->refusals += model.refusals;

    os_should_fail = NULL;
    model.may_refuse = false;
    model_run(&model, 50);
    model_allocate(&model, &model.slots[0], 3 * MIB);
    model_clear(&model);
    tarn_trim();
    check_heap_holds(0);
    assert_int_equal(page_counts().resident, 0);
    if (calls < first_failing) _exit(NOT_REACHED);
}

static void fail_each_call(bool and_all_after) {
    seen = mmap(NULL, sizeof *seen, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(seen, MAP_FAILED);
    for (first_failing = 1;; first_failing++) {
        last_failing = and_all_after ? SIZE_MAX : first_failing;
        int code = run_forked(workload, NULL);
        if (code == NOT_REACHED) break;
        if (code) fail_msg("exit code %d when call %zu failed", code, first_failing);
    }
    print_message("failed each of %zu calls\n", first_failing - 1);
    for (size_t call = 0; call < COUNT_OF(seen->failed); call++)
        if (!seen->failed[call] && call != OS_ADVISE) fail_msg("no call of kind %zu", call);
}

TEST(one_call_fails) { fail_each_call(false); }

TEST(all_calls_fail_from_one_on) {
    fail_each_call(true);
    assert_true(seen->refusals > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_call_fails),
        cmocka_unit_test(all_calls_fail_from_one_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
