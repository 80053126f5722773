/* Workers that have freed all that they allocated, and sleep. */
#ifndef TARN_TESTS_SLEEPERS_H
#define TARN_TESTS_SLEEPERS_H

#include "case.h"

enum { SLEEPERS = 8, SLEEPER_BLOCKS = 60000, SLEEPERS_MAY_PIN_MIB = 16 };

static void *sleeper_blocks[SLEEPERS][SLEEPER_BLOCKS];
static pthread_barrier_t meeting;

static inline void *free_and_sleep(void *argument) {
    void **blocks = sleeper_blocks[(size_t)argument];
    unsigned seed = (unsigned)(size_t)argument + 1;
    for (int i = 0; i < SLEEPER_BLOCKS; i++) blocks[i] = filled(48 + next_random(&seed) % 1024);
    pthread_barrier_wait(&meeting);
    shuffle(blocks, SLEEPER_BLOCKS, seed);
    for (int i = 0; i < SLEEPER_BLOCKS; i++) free(blocks[i]);
    pthread_barrier_wait(&meeting);
    pause();
    return NULL;
}

/* Each worker frees 32 MiB in random order. Returns the anonymous MiB before they began. */
static inline double put_workers_to_sleep(void) {
    watchdog(PATIENCE);
    memset(sleeper_blocks, 0, sizeof sleeper_blocks);
    double base = anonymous_mib();
    pthread_barrier_init(&meeting, NULL, SLEEPERS + 1);
    for (size_t i = 0; i < SLEEPERS; i++) start_thread(free_and_sleep, (void *)i);
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    return base;
}

/* The exit status for: the memory comes back within two seconds of calls to `step`. Only the time
 * of a step that was not held up counts in full, so that a busy machine does not fail the case. */
static inline int memory_returns_during(void (*step)(void), double longest_step) {
    step();
    double base = put_workers_to_sleep(), spent = 0, held;
    while ((held = anonymous_mib() - base) >= SLEEPERS_MAY_PIN_MIB && spent < 2) {
        double start = seconds();
        step();
        double taken = seconds() - start;
        spent += taken < longest_step ? taken : longest_step;
    }
    printf("%.0f MiB held after %.1f s\n", held, spent);
    return held >= SLEEPERS_MAY_PIN_MIB;
}

#endif
