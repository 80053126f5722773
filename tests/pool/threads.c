/* Shared pools among threads, with trims, statistics and forks going on beside them. */
#include "check.h"

#include "support/process.h"

#include <pthread.h>
#include <tarn/tarn.h>

enum { THREADS = 12, SLOTS = 2048, STEPS = 30, BURST = 600 };

/* cmocka's assertions are for the main thread. */
#define require(condition) ((condition) ? (void)0 : message_stop("failed: %s", #condition))

struct message {
    size_t size;
    struct message *self;
};

static tarn_pool *pool;
static tarn_multipool *multipool;
static _Atomic(struct message *) slots[SLOTS];
static _Atomic size_t running, granted;

static struct message *compose(uint64_t *seed) {
    size_t size = sizeof(struct message) + (pool ? 0 : random_below(seed, 140));
    struct message *message = pool ? tarn_pool_alloc(pool) : tarn_multipool_alloc(multipool, size);
    require(message);
    *message = (struct message){size, message};
    return message;
}

static void consume(struct message *message) {
    if (!message) return;
    require(message->self == message);
    message->self = NULL;
    pool ? tarn_pool_free(pool, message) : tarn_multipool_free(multipool, message, message->size);
}

/* Most of a burst is freed in order by its own thread, and the rest by whichever finds it. */
static void *exchange(void *number) {
    uint64_t seed = (uintptr_t)number;
    struct message *burst[BURST];
    for (int step = 0; step < STEPS; step++) {
        size_t count = 1 + random_below(&seed, BURST), passed = random_below(&seed, count);
        for (size_t i = 0; i < count; i++) burst[i] = compose(&seed);
        if (pool) require(tarn_pool_owns(pool, burst[0]));
        for (size_t i = 0; i < count; i++)
            consume(i < passed ? atomic_exchange(&slots[random_below(&seed, SLOTS)], burst[i])
                               : burst[i]);
    }
    running--;
    return NULL;
}

static pthread_t threads[THREADS];

static void start_threads(void *(*body)(void *), void (*meanwhile)(void)) {
    running = THREADS;
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, body, (void *)(i + 1)), 0);
    for (int times = 0; meanwhile && running && times < 50; times++) meanwhile();
}

static void join_threads(void) {
    for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

static void look_and_trim(void) {
    if (pool) {
        assert_in_range(tarn_pool_get_stats(pool).live, 0, SLOTS + THREADS * (BURST + 1));
        tarn_pool_trim(pool);
    } else {
        assert_in_range(tarn_multipool_get_stats(multipool).blocks, 0,
                        SLOTS + THREADS * (BURST + 1));
        tarn_multipool_trim(multipool);
    }
    tarn_trim();
}

static void end_exchange(void) {
    join_threads();
    pool ? check_pool(pool) : check_multipool(multipool);
    for (size_t i = 0; i < SLOTS; i++) consume(atomic_exchange(&slots[i], NULL));
    assert_int_equal(
        pool ? tarn_pool_get_stats(pool).live : tarn_multipool_get_stats(multipool).blocks, 0);
    tarn_pool_destroy(pool);
    tarn_multipool_destroy(multipool);
    pool = NULL;
    multipool = NULL;
}

static const tarn_pool_options shared = {.shared = true};

TEST(objects_pass_between_threads) {
    pool = tarn_pool_create(sizeof(struct message), &shared);
    start_threads(exchange, look_and_trim);
    end_exchange();
}

TEST(objects_of_a_buffer_pass_between_threads) {
    static char buffer[TARN_POOL_BUFFER_SIZE(sizeof(struct message), SLOTS + THREADS * BURST)];
    pool = tarn_pool_create_in(buffer, sizeof buffer, sizeof(struct message), &shared);
    start_threads(exchange, look_and_trim);
    end_exchange();
}

TEST(blocks_of_a_multipool_pass_between_threads) {
    multipool = tarn_multipool_create(&(tarn_multipool_options){.shared = true});
    start_threads(exchange, look_and_trim);
    end_exchange();
}

static void use_in_child(void) {
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) compose(&seed);
    tarn_pool_trim(pool);
}

static void fork_and_use(void) { assert_int_equal(run_in_child(use_in_child).status, 0); }

/* TSan in a child would report a thread that had ended before the fork as leaked. */
static pthread_barrier_t forks_done;

static void *exchange_and_wait(void *number) {
    exchange(number);
    pthread_barrier_wait(&forks_done);
    return NULL;
}

TEST(a_forked_child_can_use_a_busy_pool) {
    pool = tarn_pool_create(sizeof(struct message), &shared);
    pthread_barrier_init(&forks_done, NULL, THREADS + 1);
    start_threads(exchange_and_wait, fork_and_use);
    pthread_barrier_wait(&forks_done);
    end_exchange();
    pthread_barrier_destroy(&forks_done);
}

static void *take_a_share(void *unused) {
    for (size_t i = 0; i < 5000 && tarn_pool_alloc(pool); i++) granted++;
    return unused;
}

TEST(at_the_limit_no_cache_keeps_objects_from_the_others) {
    pool = tarn_pool_create(24, &(tarn_pool_options){.shared = true, .limit = MIB});
    start_threads(take_a_share, NULL);
    join_threads();
    check_pool(pool);
    tarn_pool_stats stats = tarn_pool_get_stats(pool);
    assert_int_equal(stats.backing, MIB);
    assert_int_equal(granted, stats.capacity);
    tarn_pool_destroy(pool);
    pool = NULL;
}

/* A write would be a race between threads that do so at once. */
TEST(freeing_null_goes_past_a_shared_handle) {
    tarn_pool *single = tarn_pool_create(24, &(tarn_pool_options){.shared = true});
    tarn_multipool *many = tarn_multipool_create(&(tarn_multipool_options){.shared = true});
    assert_false(tarn_front_put(&single->front, NULL));
    for (size_t i = 0; i < COUNT_OF(many->fronts); i++)
        assert_false(tarn_front_put(&many->fronts[i], NULL));
    tarn_pool_free(single, NULL);
    tarn_multipool_free(many, NULL, 24);
    tarn_pool_destroy(single);
    tarn_multipool_destroy(many);
}

static void *churn_at_the_limit(void *number) {
    uint64_t seed = (uintptr_t)number;
    for (size_t step = 0; step < 6000; step++) {
        size_t size = sizeof(struct message) + step / 500 * 24 + random_below(&seed, 16);
        struct message *message = tarn_multipool_alloc(multipool, size);
        if (message) *message = (struct message){size, message};
        granted += message != NULL;
        size_t slot = random_below(&seed, random_below(&seed, 50) ? SLOTS * 7 / 8 : SLOTS);
        consume(atomic_exchange(&slots[slot], message));
    }
    running--;
    return NULL;
}

static void trim_the_multipool(void) { tarn_multipool_trim(multipool); }

TEST(threads_purge_and_borrow_under_a_heaps_limit) {
    tarn_heap *heap = tarn_heap_create(&(tarn_heap_options){.limit = 400 * KIB});
    pool = NULL;
    multipool = tarn_multipool_create(
        &(tarn_multipool_options){.shared = true, .heap = heap, .max_size = 256});
    granted = 0;
    start_threads(churn_at_the_limit, trim_the_multipool);
    join_threads();
    assert_true(granted > THREADS * 6000 / 4);
    check_multipool(multipool);
    for (size_t i = 0; i < SLOTS; i++) consume(atomic_exchange(&slots[i], NULL));
    assert_in_range(tarn_multipool_get_stats(multipool).peak, 200 * KIB, 400 * KIB);
    assert_non_null(tarn_heap_alloc(heap, 384 * KIB));
    assert_int_equal(tarn_multipool_get_stats(multipool).backing, 0);
    tarn_multipool_destroy(multipool);
    tarn_heap_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(objects_pass_between_threads),
        cmocka_unit_test(objects_of_a_buffer_pass_between_threads),
        cmocka_unit_test(blocks_of_a_multipool_pass_between_threads),
        cmocka_unit_test(a_forked_child_can_use_a_busy_pool),
        cmocka_unit_test(at_the_limit_no_cache_keeps_objects_from_the_others),
        cmocka_unit_test(threads_purge_and_borrow_under_a_heaps_limit),
        cmocka_unit_test(freeing_null_goes_past_a_shared_handle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
