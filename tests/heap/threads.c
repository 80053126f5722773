/* Private heaps among threads. cmocka's assertions are for the main thread, so the others count
 * their faults. */
#include "support.h"

#include "heap/private.h"

enum { THREADS = 3, SLOTS = 256 };

static tarn_heap *heap;
static pthread_t threads[THREADS];
static pthread_barrier_t barrier;
static _Atomic(size_t *) slots[SLOTS];
static _Atomic size_t faults, steps;
static _Atomic bool stop;

static void start_all(void *(*body)(void *)) {
    stop = false;
    for (uintptr_t i = 0; i < THREADS; i++) threads[i] = start_thread(body, (void *)i);
}

static void count_owner(struct owner *owner, void *count) {
    (void)owner;
    ++*(int *)count;
}

static int heap_count(void) {
    int count = 0;
    owners_each(count_owner, &count);
    return count;
}

static void join_all(void) {
    stop = true;
    for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    assert_int_equal(faults, 0);
}

/* A block starts and ends with its number of words. */
static size_t *make_block(uint64_t *seed) {
    size_t words = 1 + random_below(seed, random_below(seed, 50) ? 20 : 8000);
    size_t *block = tarn_heap_alloc(heap, words * sizeof *block);
    if (block) block[0] = block[words - 1] = words;
    return block;
}

static void drop_block(size_t *block) {
    if (block && block[block[0] - 1] != block[0]) faults++;
    tarn_free(block);
}

static void *swap_blocks(void *number) {
    for (uint64_t seed = (uintptr_t)number; !load_relaxed(&stop);) {
        size_t *block = make_block(&seed);
        drop_block(atomic_exchange(&slots[random_below(&seed, SLOTS)], block));
        atomic_fetch_add_explicit(&steps, 1, memory_order_relaxed);
    }
    return NULL;
}

static void wait_for_steps(size_t count) {
    for (size_t end = load_relaxed(&steps) + count; load_relaxed(&steps) < end;) usleep(100);
}

static void drop_all(void) {
    for (size_t i = 0; i < SLOTS; i++) drop_block(atomic_exchange(&slots[i], NULL));
}

static int ignore(void *block, size_t size, void *context) {
    (void)context;
    return !block || !size;
}

/* The limit, the trims and the walks all take blocks back from running threads. */
TEST(blocks_pass_between_threads_while_caches_are_emptied) {
    heap = limited_heap(512 * KIB);
    start_all(swap_blocks);
    for (size_t i = 0; i < 40; i++) {
        wait_for_steps(1000);
        tarn_trim();
        assert_int_equal(tarn_heap_walk(heap, ignore, NULL), 0);
        assert_true(tarn_heap_get_stats(heap).backing <= 512 * KIB);
    }
    join_all();
    private_validate(heap);
    drop_all();
    assert_int_equal(tarn_heap_release(heap), 0);
}

enum { RELEASES = 150 };

static void *free_during_release(void *number) {
    uint64_t seed = (uintptr_t)number;
    for (size_t round = 0; round < RELEASES; round++) {
        size_t *blocks[60];
        pthread_barrier_wait(&barrier);
        for (size_t i = 0; i < COUNT_OF(blocks); i++) blocks[i] = make_block(&seed);
        pthread_barrier_wait(&barrier);
        blocks[0] = tarn_realloc(blocks[0], 100000);
        for (size_t i = 0; i < COUNT_OF(blocks); i++) drop_block(blocks[i]);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

TEST(a_release_races_with_the_last_frees) {
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    start_all(free_during_release);
    for (size_t round = 0; round < RELEASES; round++) {
        heap = tarn_heap_create(NULL);
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
        assert_true(tarn_heap_release(heap) <= THREADS * 61);
        if (round % 8 == 0) tarn_trim();
        pthread_barrier_wait(&barrier);
        assert_int_equal(heap_count(), 0);
    }
    join_all();
    pthread_barrier_destroy(&barrier);
}

static void *use_and_sleep(void *unused) {
    tarn_heap_use(heap);
    warm_up(heap, 700);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void destroy_heap(void) { tarn_heap_destroy(heap); }

/* There are more of them than there are thread indexes. They end with the heap in use. */
TEST(sleeping_threads_keep_nothing_from_the_limit) {
    static pthread_t sleepers[THREAD_INDEX_COUNT + 10];
    heap = limited_heap(MIB);
    pthread_barrier_init(&barrier, NULL, COUNT_OF(sleepers) + 1);
    for (size_t i = 0; i < COUNT_OF(sleepers); i++) sleepers[i] = start_thread(use_and_sleep, NULL);
    pthread_barrier_wait(&barrier);
    assert_int_equal(live_blocks(heap), 0);
    assert_non_null(tarn_heap_alloc(heap, MIB));
    assert_int_equal(run_in_child(destroy_heap).status, 0);
    pthread_barrier_wait(&barrier);
    for (size_t i = 0; i < COUNT_OF(sleepers); i++) pthread_join(sleepers[i], NULL);
    pthread_barrier_destroy(&barrier);
    tarn_heap_destroy(heap);
}

static void use_in_destructor(void *argument) { tarn_heap_use(argument); }

static void *end_with_late_destructor(void *key) {
    tarn_free(tarn_heap_alloc(heap, 1));
    pthread_setspecific(*(pthread_key_t *)key, heap);
    return NULL;
}

TEST(a_use_in_a_threads_destructor_ends_with_the_thread) {
    pthread_key_t key;
    heap = tarn_heap_create(NULL);
    pthread_key_create(&key, use_in_destructor);
    pthread_join(start_thread(end_with_late_destructor, &key), NULL);
    assert_int_equal(heap->users, 0);
    tarn_heap_destroy(heap);
}

/* A thread that was lost in the fork may have had a block in hand, or two. */
static void go_on_in_child(void) {
    alarm(60);
    warm_up(heap, 64);
    drop_all();
    if (tarn_heap_release(heap) > (size_t)2 * THREADS || faults) _exit(1);
}

TEST(the_child_of_a_fork_can_use_a_busy_heap) {
    heap = tarn_heap_create(NULL);
    start_all(swap_blocks);
    for (size_t i = 0; i < 20; i++) {
        wait_for_steps(500);
        assert_int_equal(run_in_child(go_on_in_child).status, 0);
    }
    join_all();
    drop_all();
    assert_int_equal(tarn_heap_release(heap), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_pass_between_threads_while_caches_are_emptied),
        cmocka_unit_test(a_release_races_with_the_last_frees),
        cmocka_unit_test(the_child_of_a_fork_can_use_a_busy_heap),
        cmocka_unit_test(a_use_in_a_threads_destructor_ends_with_the_thread),
        cmocka_unit_test(sleeping_threads_keep_nothing_from_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
