/* Workloads about the lives of threads: brief ones, idle ones, and neighbours in a cache line. */
#include "workloads.h"

#include <semaphore.h>

/* Allocates `count` blocks of 16 to `16 << doublings` bytes, then frees them all. */
static uint64_t do_task(uint64_t *state, size_t count, size_t doublings) {
    chain *held = NULL;
    for (size_t i = 0; i < count; i++) chain_add(&held, spread_size(state, 16, doublings));
    return chain_free(&held);
}

enum { WAVES = 450, WAVE = 8 };
static chain *results[WAVE];
static size_t wave;

static uint64_t serve_once(size_t index) {
    uint64_t state = wave * WAVE + index;
    for (int i = 0; i < 4; i++) chain_add(&results[index], spread_size(&state, 16, 6));
    return do_task(&state, 200, 8);
}

/* A thread for each small task. Each leaves a few blocks behind, which stay to the end. */
uint64_t brief(void) {
    uint64_t sum = 0;
    for (wave = 0; wave < WAVES; wave++) sum += run_workers(WAVE, serve_once);
    for (size_t i = 0; i < WAVE; i++) sum += chain_free(&results[i]);
    return sum;
}

enum { PLAYERS = 16, TURNS = 3 };
static sem_t batons[PLAYERS];

static uint64_t take_turns(size_t index) {
    uint64_t state = index + 1, sum = 0;
    chain *kept = NULL;
    for (int turn = 0; turn < TURNS; turn++) {
        chain *scratch = NULL;
        sem_wait(&batons[index]);
        sum += chain_free(&kept);
        for (int i = 0; i < 50000; i++)
            chain_add(i % 100 ? &scratch : &kept, spread_size(&state, 16, 6));
        sum += chain_free(&scratch);
        sem_post(&batons[(index + 1) % PLAYERS]);
    }
    return sum + chain_free(&kept);
}

/* Threads work one at a time, as under an interpreter's lock. Each needs 12 MiB in its turn and
 * keeps a hundredth of it, so the peak shows whether one thread's free memory serves the next. */
uint64_t turns(void) {
    for (size_t i = 0; i < PLAYERS; i++) sem_init(&batons[i], 0, i == 0);
    return run_workers(PLAYERS, take_turns);
}

enum { SLEEPERS = 128, AWAKE = 4, WAKINGS = 30 };
static sem_t permits;
static pthread_barrier_t all_done;

static uint64_t work_and_sleep(size_t index) {
    uint64_t state = index + 1, sum = 0;
    for (int waking = 0; waking < WAKINGS; waking++) {
        sem_wait(&permits);
        sum += do_task(&state, 200, 11);
        sem_post(&permits);
        pthread_barrier_wait(&all_done);
    }
    return sum;
}

/* A large, mostly idle thread pool: each thread uses every size up to 32 KiB and then sleeps, so
 * the peak is what the allocator strands with sleeping threads. */
uint64_t sleepers(void) {
    sem_init(&permits, 0, AWAKE);
    pthread_barrier_init(&all_done, NULL, SLEEPERS);
    return run_workers(SLEEPERS, work_and_sleep);
}

enum { NEIGHBOURS = 2, COUNTERS = 500000, INCREMENTS = 200 };
static void *gifts[NEIGHBOURS];

static uint64_t count_privately(size_t index) {
    uint64_t sum = 0;
    free(gifts[index]);
    for (int i = 0; i < COUNTERS; i++) {
        volatile uint64_t *counter = must(malloc(sizeof *counter));
        *counter = 0;
        for (int step = 0; step < INCREMENTS; step++) *counter += 1;
        sum += *counter;
        free((void *)counter);
    }
    return sum;
}

/* False sharing. Each thread frees one of two blocks from the same cache line, then writes to
 * blocks of its own. An allocator that hands the gift back has both cores fight for the line. */
uint64_t sharing(void) {
    enum { CANDIDATES = 16, CACHE_LINE = 64 };
    for (int i = 0; i < CANDIDATES; i++) {
        gifts[0] = gifts[1];
        gifts[1] = must(malloc(sizeof(uint64_t)));
        if ((uintptr_t)gifts[0] / CACHE_LINE == (uintptr_t)gifts[1] / CACHE_LINE) break;
    }
    return run_workers(NEIGHBOURS, count_privately);
}
