/* Threads that really run at once, for ThreadSanitizer. The heap is checked whenever all have
 * stopped. */
#include "model.h"

#include "central/shard.h"
#include "malloc/thread.h"
#include "os/memory.h"
#include "page/page.h"
#include "runtime/maintenance.h"
#include "runtime/world.h"
#include "tcache/registry.h"

#include <tarn/stats.h>

#include <sched.h>

enum { THREADS = 6, GENERATIONS = 2, ROUNDS = 8, STEPS = 150, TRADED = 128 };

static struct model models[THREADS + 1];
static struct model *const market = &models[THREADS];
static pthread_mutex_t stalls[MODEL_SLOTS / TRADED];
static _Atomic unsigned running;

static void run_together(size_t count, void *(*body)(void *), void (*meanwhile)(void)) {
    pthread_t threads[64];
    running = count;
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, body, (void *)i), 0);
    while (meanwhile && running) {
        meanwhile();
        usleep(1000);
    }
    for (size_t i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

/* Swaps some blocks for those that another thread left. */
static void trade(struct model *model) {
    size_t stall = random_below(&model->seed, COUNT_OF(stalls));
    struct held *own = &model->slots[random_below(&model->seed, MODEL_SLOTS - TRADED)];
    pthread_mutex_lock(&stalls[stall]);
    for (struct held *other = &market->slots[stall * TRADED], *end = other + TRADED; other < end;) {
        struct held swapped = *own;
        *own++ = *other;
        *other++ = swapped;
    }
    pthread_mutex_unlock(&stalls[stall]);
}

static void *work_and_trade(void *number) {
    struct model *model = &models[(size_t)number];
    for (size_t round = 0; round < ROUNDS; round++) {
        model_run(model, STEPS);
        for (size_t i = 0; i < 4; i++) trade(model);
    }
    running--;
    return NULL;
}

/* What a purger, a fork and a reader of statistics would do. */
static void interfere(void) {
    static uint32_t now;
    size_t blocks[CLASS_COUNT] = {0};
    maintenance_by_clock(now += 60000);
    world_stop();
    tcaches_count(blocks);
    world_resume();
    tarn_stats_read();
}

/* Each generation of threads inherits the blocks of another thread of the last. */
static void stress(bool may_refuse) {
    for (size_t i = 0; i < COUNT_OF(stalls); i++) pthread_mutex_init(&stalls[i], NULL);
    for (size_t i = 0; i < THREADS; i++)
        models[i] = (struct model){.seed = i, .largest = 5 * MIB, .may_refuse = may_refuse};
    for (size_t generation = 0; generation < GENERATIONS; generation++) {
        run_together(THREADS, work_and_trade, interfere);
        model_check(models, COUNT_OF(models));
    }
    for (size_t i = 0; i < COUNT_OF(models); i++) model_clear(&models[i]);
    tarn_trim();
    check_heap_holds(0);
    assert_int_equal(page_counts().taken, 0);
}

TEST(threads_trade_blocks) { stress(false); }

static bool fail_now_and_then(enum os_call call) {
    static _Atomic unsigned calls;
    (void)call;
    return atomic_fetch_add_explicit(&calls, 1, memory_order_relaxed) % 7 == 0;
}

TEST(threads_trade_blocks_when_memory_is_short) {
    tarn_set_limit(24 * MIB);
    os_should_fail = fail_now_and_then;
    stress(true);
}

/* Each thread frees half of what its neighbour allocated, while the neighbour's spans, which that
 * leaves half free, are being adopted and trimmed. */
enum { BATCH = 4000 };
static void *batches[THREADS][BATCH];
static pthread_barrier_t barrier;

static void *pass_batches(void *number) {
    size_t own = (size_t)number, other = (own + 1) % THREADS;
    void *kept[BATCH / 2] = {0};
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < BATCH; i++) {
            batches[own][i] = filled(208, (int)own);
            if (i % 2) tarn_free(kept[i / 2]);
        }
        pthread_barrier_wait(&barrier);
        for (size_t i = 0; i < BATCH; i += 2) {
            assert_true(holds_only(batches[other][i], (int)other, 208));
            tarn_free(batches[other][i]);
            kept[i / 2] = batches[other][i + 1];
        }
        if (round % THREADS == own) tarn_trim();
        pthread_barrier_wait(&barrier);
        for (size_t i = 0; i < BATCH / 2; i++) assert_true(holds_only(kept[i], (int)other, 208));
    }
    for (size_t i = 0; i < BATCH / 2; i++) tarn_free(kept[i]);
    return NULL;
}

TEST(spans_change_shards_while_their_blocks_return) {
    use_options("retain=0");
    pthread_barrier_init(&barrier, NULL, THREADS);
    run_together(THREADS, pass_batches, NULL);
    check_heap_holds(0);
}

/* Threads swap messages through a few mailboxes, so their caches overflow with each other's. */
enum { MAILBOXES = 512 };
static _Atomic(size_t *) mailboxes[MAILBOXES];

static void *swap_messages(void *number) {
    uint64_t seed = (size_t)number;
    for (size_t step = 0; step < 20000; step++) {
        size_t words = 128 << random_below(&seed, 8);
        size_t *message = tarn_malloc(words * sizeof *message);
        message[0] = words;
        message[words - 1] = (uintptr_t)message;
        message = atomic_exchange(&mailboxes[random_below(&seed, MAILBOXES)], message);
        if (message) assert_int_equal(message[message[0] - 1], (uintptr_t)message);
        if (message) message[message[0] - 1] = 0;
        tarn_free(message);
        if (step % 64 == 0) sched_yield();
    }
    running--;
    return NULL;
}

TEST(messages_pass_between_threads) {
    run_together(THREADS, swap_messages, interfere);
    for (size_t i = 0; i < MAILBOXES; i++) tarn_free(mailboxes[i]);
    tarn_trim();
    assert_int_equal(check_heap().spans, 0);
}

/* Each block is written and read by the thread that has it, so one that a drain hands to two
 * threads is a race, and has the wrong contents. */
static void *hit_the_cache(void *number) {
    int byte = (int)(size_t)number;
    for (size_t round = 0; round < 20000; round++) {
        void *held[4];
        for (size_t i = 0; i < COUNT_OF(held); i++) held[i] = filled(i ? 64 : 40 * KIB, byte);
        for (size_t i = 0; i < COUNT_OF(held); i++) {
            assert_true(holds_only(held[i], byte, 64));
            tarn_free(held[i]);
        }
    }
    running--;
    return NULL;
}

static void drain_often(void) {
    for (size_t i = 0; i < 20; i++) {
        tcaches_nudge(self.cache, 0);
        i % 2 ? tcaches_drain_all(self.cache)
              : tcaches_drain_idle(self.cache, os_milliseconds(), 0);
    }
}

TEST(caches_are_drained_while_their_threads_run) {
    run_together(3, hit_the_cache, drain_often);
    check_heap_holds(0);
}

/* Each thread's phases have sizes of their own, so spans are cut again while others free into them.
 */
static void *shift_sizes(void *number) {
    enum { PHASE_BYTES = 2 * MIB, KEPT = 256 };
    void **phase = malloc(PHASE_BYTES / 64 * sizeof *phase);
    struct held kept[KEPT] = {0};
    uint64_t seed = (size_t)number;
    for (size_t round = 0; round < ROUNDS; round++) {
        size_t size = 64 + random_below(&seed, 1000), count = PHASE_BYTES / size;
        for (size_t i = 0; i < count; i++) phase[i] = filled(size, (int)round);
        for (size_t i = 0; i < count; i++) {
            struct held leaving = {phase[i], size, (unsigned char)round};
            if (!random_below(&seed, 64)) {
                struct held *slot = &kept[random_below(&seed, KEPT)], old = *slot;
                *slot = leaving;
                leaving = old;
            }
            assert_true(tarn_usable_size(leaving.start) >= leaving.size);
            assert_true(holds_only(leaving.start, leaving.mark, leaving.size));
            tarn_free(leaving.start);
        }
    }
    for (size_t i = 0; i < KEPT; i++) tarn_free(kept[i].start);
    free(phase);
    running--;
    return NULL;
}

TEST(spans_are_cut_again_while_their_blocks_return) {
    run_together(4, shift_sizes, interfere);
    check_heap_holds(0);
}

static void *stay_within_the_limit(void *number) {
    for (size_t i = 0; number ? running > 1 : i < 2000; i++) {
        void *block = tarn_malloc(number ? MIB : 60 * MIB);
        assert_non_null(block);
        tarn_free(block);
    }
    running--;
    return NULL;
}

TEST(a_request_in_progress_counts_once_against_the_limit) {
    tarn_set_limit(100 * MIB);
    run_together(2, stay_within_the_limit, NULL);
}

static _Atomic bool surveyed;

static void *reuse_a_buffer(void *unused) {
    tarn_free(filled(100 * KIB, 1));
    while (!load_relaxed(&surveyed)) tarn_free(tarn_malloc(100 * KIB));
    running--;
    return unused;
}

static void survey_often(void) {
    if (!page_counts().taken) return;
    for (size_t i = 0; i < 2000; i++) assert_int_equal(tarn_stats_read().pinned, 0);
    store_relaxed(&surveyed, true);
}

/* A large cache takes no lock, so it keeps changing while the world is stopped. */
TEST(a_survey_finds_a_reused_buffer_either_live_or_cached) {
    run_together(1, reuse_a_buffer, survey_often);
    check_heap_holds(0);
}

static void *grow_a_huge_block(void *number) {
    struct model *model = &models[(size_t)number];
    for (size_t size = 32 * MIB; size < 100 * MIB; size += size / 2)
        model_resize(model, model->slots, size);
    model_clear(model);
    return NULL;
}

TEST(huge_blocks_move_at_once) {
    run_together(3, grow_a_huge_block, NULL);
    check_heap_holds(0);
}

static struct lock lock;
static size_t counter;

static void *count_under_lock(void *unused) {
    for (size_t i = 0; i < 5000; i++) {
        lock_acquire(&lock);
        size_t before = counter;
        if (i % 1000 == 0) sched_yield();
        counter = before + 1;
        lock_release(&lock);
    }
    return unused;
}

TEST(a_lock_excludes) {
    run_together(16, count_under_lock, NULL);
    assert_int_equal(counter, 16 * 5000);
}

static pthread_key_t key;

/* Not in the last round, in which ThreadSanitizer has ended the thread. */
static void allocate_in_destructor(void *block) {
    bool again = *(char *)block;
    for (size_t i = 0; i < 100; i++) tarn_free(filled(i * 100, 1));
    tarn_free(block);
    if (again) pthread_setspecific(key, filled(100, 0));
}

static void *end_at_once(void *number) {
    for (size_t i = 0; i < (size_t)number * 4; i++) tarn_free(filled(i * 16, 1));
    pthread_setspecific(key, filled(100, 1));
    return NULL;
}

TEST(threads_end_at_every_stage_and_leave_nothing) {
    pthread_key_create(&key, allocate_in_destructor);
    run_together(40, end_at_once, NULL);
    assert_int_equal(shards_population(), 0);
    check_heap_holds(0);
    tarn_trim(); /* reaches a cache that is vacant, and not one that was lost */
    assert_int_equal(check_heap().spans, 0);
}

static char *passed_page;

/* The turns are relaxed, so only the kernel orders the two writes. The second thread takes the
 * first turn and the last, so none starts or ends, and maps something, while the page is gone. */
static void *map_in_turn(void *number) {
    static _Atomic size_t turn;
    if (number) store_relaxed(&turn, 1);
    while (load_relaxed(&turn) != 1 + (size_t)number) sched_yield();
    bool mapped = !number || os_map_at(passed_page, os_page_size);
    if (mapped) *(volatile char *)passed_page = 1;
    bool unmapped = mapped && os_unmap(passed_page, os_page_size);
    store_relaxed(&turn, 2 + (size_t)number);
    while (load_relaxed(&turn) != 3) sched_yield();
    assert_true(unmapped);
    return NULL;
}

TEST(an_address_passes_between_threads_through_the_kernel) {
    passed_page = (char *)os_map(3 * os_page_size, 0) + os_page_size;
    run_together(2, map_in_turn, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fresh_test(threads_trade_blocks),
        fresh_test(threads_trade_blocks_when_memory_is_short),
        fresh_test(spans_change_shards_while_their_blocks_return),
        fresh_test(messages_pass_between_threads),
        fresh_test(caches_are_drained_while_their_threads_run),
        fresh_test(spans_are_cut_again_while_their_blocks_return),
        fresh_test(a_request_in_progress_counts_once_against_the_limit),
        fresh_test(a_survey_finds_a_reused_buffer_either_live_or_cached),
        fresh_test(huge_blocks_move_at_once),
        fresh_test(a_lock_excludes),
        fresh_test(an_address_passes_between_threads_through_the_kernel),
        fresh_test(threads_end_at_every_stage_and_leave_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
