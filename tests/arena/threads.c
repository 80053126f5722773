/* Children of one arena, each in a thread of its own; and one arena that threads share. */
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

enum { CROWD = 300, BLOCKS = 2000 }; /* more than can have a window */

static struct writer {
    pthread_t thread;
    size_t count, bytes;
    struct {
        unsigned char *start;
        size_t size;
    } blocks[BLOCKS];
} writers[CROWD];

static size_t blocks_each;
static pthread_barrier_t together;

static unsigned char ink_of(const struct writer *writer) {
    return (unsigned char)(writer - writers);
}

static void *write_blocks(void *argument) {
    struct writer *writer = argument;
    uint64_t seed = ink_of(writer);
    tarn_arena *handles[] = {root, tarn_arena_local(root)};
    pthread_barrier_wait(&together);
    for (writer->count = writer->bytes = 0; writer->count < blocks_each; writer->count++) {
        size_t size = 1 + random_below(&seed, random_below(&seed, 400) ? 200 : 40000);
        tarn_arena *arena = handles[random_below(&seed, 2)];
        size_t way = random_below(&seed, 8);
        unsigned char *block = tarn_arena_aligned_alloc(arena, way ? 16 : 4, size);
        if (block && way == 1) {
            block = tarn_arena_realloc(arena, block, size, size + size / 2);
            size += size / 2;
        }
        if (!block) break;
        if (way == 2) tarn_arena_free(arena, tarn_arena_alloc(arena, size), size);
        if (way == 3) deferred += tarn_arena_defer(arena, count, writer) == 0;
        if (way == 4) deferred -= tarn_arena_cancel(arena, count, writer);
        writer->blocks[writer->count].start = memset(block, ink_of(writer), size);
        writer->bytes += writer->blocks[writer->count].size = size;
    }
    pthread_barrier_wait(&together);
    return NULL;
}

/* Returns the bytes that they got. */
static size_t write_in_threads(unsigned threads, size_t blocks) {
    size_t bytes = 0, wrong = 0;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, MIB);
    blocks_each = blocks;
    pthread_barrier_init(&together, NULL, threads);
    for (struct writer *writer = writers; writer < writers + threads; writer++)
        assert_int_equal(pthread_create(&writer->thread, &small, write_blocks, writer), 0);
    tarn_arena_stats meanwhile = tarn_arena_get_stats(root);
    assert_true(meanwhile.backing <= meanwhile.peak);
    for (size_t i = 0; i < threads; i++) pthread_join(writers[i].thread, NULL);
    for (struct writer *writer = writers; writer < writers + threads; bytes += writer++->bytes)
        for (size_t i = 0; i < writer->count; i++)
            for (size_t at = 0; at < writer->blocks[i].size; at++)
                wrong += writer->blocks[i].start[at] != ink_of(writer);
    assert_int_equal(wrong, 0);
    pthread_barrier_destroy(&together);
    pthread_attr_destroy(&small);
    return bytes;
}

TEST(threads_share_an_arena) {
    deferred = cleaned = 0;
    root = tarn_arena_create(&(tarn_arena_options){.shared = true});
    size_t bytes = write_in_threads(8, BLOCKS), used = tarn_arena_get_stats(root).used;
    assert_in_range(used, bytes, bytes * 3 / 2);
    tarn_arena_mark mark = tarn_arena_get_mark(root);
    used = tarn_arena_get_stats(root).used;
    write_in_threads(CROWD, 100);
    for (size_t i = 0; i < CROWD; i++) assert_int_equal(writers[i].count, 100);
    tarn_arena_rewind(root, mark);
    assert_int_equal(tarn_arena_get_stats(root).used, used);
    tarn_arena_reset(root);
    assert_int_equal(tarn_arena_get_stats(root).used, 0);
    write_in_threads(8, BLOCKS);
    tarn_arena_destroy(root);
    assert_true(deferred > 0);
    assert_int_equal(cleaned, deferred);
}

TEST(threads_can_use_most_of_a_shared_arenas_limit) {
    root = tarn_arena_create(&(tarn_arena_options){.shared = true, .limit = MIB});
    assert_in_range(write_in_threads(16, BLOCKS), MIB / 2, MIB);
    assert_in_range(tarn_arena_get_stats(root).peak, MIB * 9 / 10, MIB);
    tarn_arena_destroy(root);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(children_in_threads_share_the_limit),
        cmocka_unit_test(a_forked_process_can_add_to_a_busy_family),
        cmocka_unit_test(threads_share_an_arena),
        cmocka_unit_test(threads_can_use_most_of_a_shared_arenas_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
