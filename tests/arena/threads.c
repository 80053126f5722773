/* Children of one arena, each in a thread of its own. */
#include "support/process.h"

#include <tarn/tarn.h>

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 4, TASKS = 300 };
#define LIMIT (256 * KIB)

static _Atomic size_t held, overdrafts, deferred, cleaned;

static void count(void *argument) {
    (void)argument;
    cleaned++;
}

static void *serve(void *parent) {
    for (size_t task = 0; task < TASKS; task++) {
        tarn_arena *arena = tarn_arena_create(&(tarn_arena_options){.parent = parent});
        size_t mine = 0;
        deferred += tarn_arena_defer(arena, count, NULL) == 0;
        for (char *block; (block = tarn_arena_alloc(arena, 4000)); mine += 4000) {
            *block = 1;
            overdrafts += atomic_fetch_add(&held, 4000) + 4000 > LIMIT;
        }
        held -= mine;
        if (task + 1 < TASKS) tarn_arena_destroy(arena);
    }
    return NULL;
}

TEST(children_in_threads_share_the_limit) {
    tarn_arena *parent = tarn_arena_create(&(tarn_arena_options){.limit = LIMIT});
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, serve, parent), 0);
    for (size_t i = 0; i < 1000; i++) assert_true(tarn_arena_get_stats(parent).backing <= LIMIT);
    for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    tarn_arena_reset(parent);
    assert_int_equal(overdrafts, 0);
    assert_true(deferred > 0);
    assert_int_equal(cleaned, deferred);
    assert_int_equal(tarn_arena_get_stats(parent).backing, 0);
    tarn_arena_destroy(parent);
}

static tarn_arena *root;
static _Atomic bool stop;

static void have_a_child(void) {
    tarn_arena_destroy(tarn_arena_create(&(tarn_arena_options){.parent = root}));
}

static void *have_children(void *unused) {
    while (!stop) have_a_child();
    return unused;
}

static void have_a_child_in_time(void) {
    alarm(30);
    have_a_child();
}

TEST(a_forked_process_can_add_to_a_busy_family) {
    root = tarn_arena_create(NULL);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, have_children, NULL), 0);
    int status = 0;
    for (size_t i = 0; i < 50 && !status; i++) status = run_in_child(have_a_child_in_time).status;
    stop = true;
    for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    assert_int_equal(status, 0);
    tarn_arena_destroy(root);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(children_in_threads_share_the_limit),
        cmocka_unit_test(a_forked_process_can_add_to_a_busy_family),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
