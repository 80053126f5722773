/* tarn_configure and the metrics, in the checked engine. */
#include "engine/engine.h"

#include "os/report.h"
#include "page/page.h"
#include "profile/samples.h"
#include "runtime/options.h"
#include "runtime/world.h"
#include "tcache/registry.h"

#include <errno.h>
#include <tarn/tarn.h>

static void assert_changes_nothing(const char *text, int error, const char *part_of_cause) {
    static struct options before;
    char cause[OPTION_CAUSE_SIZE];
    tarn_free(tarn_malloc(1));
    memcpy(&before, &options, sizeof before);
    size_t limit = page_settings.limit;
    assert_int_equal(tarn_configure_quietly(text, cause, sizeof cause), -1);
    assert_int_equal(errno, error);
    assert_non_null(strstr(cause, part_of_cause));
    assert_memory_equal(&before, &options, sizeof before);
    assert_int_equal(page_settings.limit, limit);
    assert_false(tarn_profile_active());
}

TEST(settings_take_effect) {
    assert_int_equal(tarn_configure("limit=8M, retain=1M huge_pages=off"), 0);
    assert_null(tarn_malloc(16 * MIB));
    assert_int_equal(page_settings.retain, MIB);
    assert_int_equal(page_settings.huge_pages, HUGE_PAGES_OFF);
    assert_int_equal(tarn_configure("limit=none"), 0);
    tarn_free(filled(16 * MIB, 1));
    assert_int_equal(page_settings.retain, MIB);
}

TEST(a_limit_that_was_set_by_a_call_stays_until_it_is_named) {
    tarn_set_limit(8 * MIB);
    assert_int_equal(tarn_configure("retain=1M,debug=off"), 0);
    assert_null(tarn_malloc(16 * MIB));
    assert_int_equal(tarn_configure("limit=none"), 0);
    assert_int_equal(tarn_set_limit(0), 0);
}

TEST(a_refusal_names_its_cause_and_changes_nothing) {
    assert_changes_nothing("limit=8M,limt=1", EINVAL, "unknown option 'limt'");
    assert_changes_nothing("purger,retain=lots", EINVAL, "'lots' for retain");
    assert_changes_nothing("control,limit=8M,debug", EINVAL, "debug cannot change");
    assert_changes_nothing("limit=8M,profile_every=1", EINVAL, "need profile=FILE");
    assert_changes_nothing(NULL, EINVAL, "null");
    char small[8];
    assert_int_equal(tarn_configure_quietly("limt", small, sizeof small), -1);
    assert_string_equal(small, "unknown");
    assert_int_equal(tarn_configure_quietly("limt", NULL, 0), -1);
}

TEST(so_does_a_refusal_by_the_system) {
    tarn_free(tarn_malloc(1));
    fail_os_calls(1 << OS_MAP);
    assert_changes_nothing("limit=8M,control", ENOMEM, "no memory for the profiler");
    fail_os_calls(0);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, files.rlim_max});
    assert_changes_nothing("limit=8M,control", EMFILE, "cannot listen");
}

static void assert_sampled_in_full(tarn_heap *heap) {
    size_t before = samples.bytes;
    for (size_t bytes = 0; bytes < 4 * MIB; bytes += 64) assert_non_null(tarn_heap_alloc(heap, 64));
    assert_in_range(samples.bytes - before, 2 * MIB, 8 * MIB);
}

TEST(sampling_that_starts_late_sees_the_blocks_of_private_heaps) {
    tarn_heap *busy = tarn_heap_create(NULL);
    for (int i = 0; i < 10000; i++) assert_non_null(tarn_heap_alloc(busy, 64));
    assert_int_equal(tarn_configure("control,profile_sample=4K"), 0);
    assert_sampled_in_full(busy);
    assert_sampled_in_full(tarn_heap_create(NULL));
}

static _Atomic bool stopping;

static void *work(void *pool) {
    for (size_t round = 0; !stopping; round++) {
        void *block = filled(16 + round % 99 * 700, 1), *object = tarn_pool_alloc(pool);
        if (round % 256 == 0) tarn_stats_read();
        tarn_pool_free(pool, object);
        tarn_free(block);
    }
    return NULL;
}

TEST(options_change_and_metrics_are_read_while_threads_work) {
    tarn_pool *pool = tarn_pool_create(64, &(tarn_pool_options){.name = "nodes", .shared = true});
    pthread_t threads[2];
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_create(&threads[i], NULL, work, pool);
    for (int round = 0; round < 100; round++) {
        const char *text = round % 2 ? "control,purger,profile_sample=4K,retain=0"
                                     : "control=0,purger=0,profile_sample=1M,retain=auto";
        assert_int_equal(tarn_configure(text), 0);
        assert_true(tarn_stats_metrics(NULL, 0) > 0);
        usleep(500);
    }
    stopping = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
    assert_true(tarn_profile_active());
}

TEST(metrics_neither_stop_the_world_nor_overrun_a_buffer) {
    tarn_free(filled(MIB, 1));
    size_t stops = tcaches_lock.acquisitions, shared = page_shared_acquisitions();
    char small[8] = "1234567";
    assert_true(tarn_stats_metrics(small, 5) > 500);
    assert_memory_equal(small,
                        "# HE\0"
                        "67",
                        sizeof small);
    assert_int_equal(tcaches_lock.acquisitions, stops);
    assert_int_equal(page_shared_acquisitions(), shared);

    fail_os_calls(1 << OS_MAP);
    assert_int_equal(tarn_stats_metrics(small, sizeof small), 0);
    assert_int_equal(errno, ENOMEM);
    assert_string_equal(small, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fresh_test(settings_take_effect),
        fresh_test(a_limit_that_was_set_by_a_call_stays_until_it_is_named),
        fresh_test(a_refusal_names_its_cause_and_changes_nothing),
        fresh_test(so_does_a_refusal_by_the_system),
        fresh_test(sampling_that_starts_late_sees_the_blocks_of_private_heaps),
        fresh_test(options_change_and_metrics_are_read_while_threads_work),
        fresh_test(metrics_neither_stop_the_world_nor_overrun_a_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
