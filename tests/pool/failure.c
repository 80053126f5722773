/* The system refuses every mapping from the Nth on, for each N. Calls fail with ENOMEM, frees still
 * work, and nothing is lost. */
#include "check.h"

#include "os/memory.h"
#include "page/purge.h"
#include "runtime/maintenance.h"

enum { COUNT = 3000, SIZE = 2000 };

static size_t mappings_left, refusals;
static void *objects[COUNT];

static bool refuse_mappings(enum os_call call) {
    if (call != OS_MAP) return false;
    if (!mappings_left) return ++refusals;
    mappings_left--;
    return false;
}

static bool granted(const void *result) {
    if (!result) assert_int_equal(errno, ENOMEM);
    return result;
}

static void use_pool(void) {
    tarn_pool *pool = tarn_pool_create(SIZE, &(tarn_pool_options){.shared = true});
    if (!granted(pool)) return;
    if (tarn_pool_reserve(pool, COUNT / 2) != 0) {
        assert_int_equal(errno, ENOMEM);
        assert_int_equal(tarn_pool_get_stats(pool).backing, 0);
    }
    size_t count = 0;
    while (count < COUNT && granted(objects[count] = tarn_pool_alloc(pool))) count++;
    assert_int_equal(tarn_pool_get_stats(pool).live, count);
    check_pool(pool);
    tarn_pool_free_bulk(pool, objects, count);
    assert_int_equal(tarn_pool_get_stats(pool).live, 0);
    check_pool(pool);
    tarn_pool_destroy(pool);
}

static void use_multipool(void) {
    tarn_multipool *pool = tarn_multipool_create(&(tarn_multipool_options){.max_size = 1024});
    if (!granted(pool)) return;
    size_t count = 0;
    while (count < COUNT && granted(objects[count] = tarn_multipool_alloc(pool, count + 1)))
        count++;
    assert_int_equal(tarn_multipool_get_stats(pool).blocks, count);
    for (size_t i = 0; i < count; i += 2) tarn_multipool_free(pool, objects[i], i + 1);
    check_multipool(pool);
    tarn_multipool_destroy(pool);
}

static void fail_each_mapping(void (*use)(void)) {
    size_t allowed = 0;
    do {
        tarn_trim();
        purge_all(true);
        mappings_left = allowed++;
        refusals = 0;
        os_should_fail = refuse_mappings;
        use();
        os_should_fail = NULL;
        tarn_trim();
        assert_int_equal(page_counts().taken, 0);
    } while (refusals);
    assert_true(allowed > 2);
}

TEST(a_pool_loses_nothing) { fail_each_mapping(use_pool); }
TEST(a_multipool_loses_nothing) { fail_each_mapping(use_multipool); }

static bool lift_limit(size_t size, void *calls) {
    (void)size;
    ++*(int *)calls;
    return tarn_set_limit(0);
}

TEST(the_process_limit_asks_the_program) {
    int calls = 0;
    tarn_pool *pool = tarn_pool_create(SIZE, NULL);
    tarn_set_limit(MIB);
    assert_int_equal(tarn_pool_alloc_bulk(pool, objects, COUNT), -1);
    tarn_on_limit(lift_limit, &calls);
    assert_int_equal(tarn_pool_alloc_bulk(pool, objects, COUNT), 0);
    assert_int_equal(calls, 1);
    tarn_on_limit(NULL, NULL);
    tarn_pool_destroy(pool);
}

TEST(purged_spans_do_not_pass_for_warm) {
    tarn_pool *pool = tarn_pool_create(SIZE, &(tarn_pool_options){.initial = COUNT});
    assert_int_equal(tarn_pool_alloc_bulk(pool, objects, COUNT), 0);
    for (size_t i = 0; i < COUNT; i++)
        if (i % 16) tarn_pool_free(pool, objects[i]);
    tarn_pool_trim(pool);
    size_t resident = page_counts().resident;
    tarn_pool_destroy(pool);
    assert_in_range(page_counts().resident, 0, resident);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pool_loses_nothing),
        cmocka_unit_test(a_multipool_loses_nothing),
        cmocka_unit_test(the_process_limit_asks_the_program),
        cmocka_unit_test(purged_spans_do_not_pass_for_warm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
