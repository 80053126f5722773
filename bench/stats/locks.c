/* malloc_locks PATTERN THREADS: prints how often Tarn takes a lock that all threads share, for each
 * million calls to malloc and free: over the whole run, and over its second half. */
#include "../malloc/support.h"

#include <tarn/stats.h>

#include <stdatomic.h>
#include <stdbool.h>

enum { MOST_THREADS = 1000, SLOTS = 256, STEPS_IN_HALF = 10000000 };

static const struct pattern {
    const char *name;
    size_t least, doublings; /* of sizes */
    size_t slots;            /* for each thread's live blocks */
    bool passed;             /* half of the blocks are freed by the next thread */
} patterns[] = {{"small", 16, 6, SLOTS, false},
                {"mixed", 16, 11, SLOTS, false},
                {"passed", 16, 6, SLOTS, true},
                {"large", 32 * KIB, 3, 8, false}},
  *pattern;

static size_t threads, at_half, at_end;
static _Atomic(void *) slots[MOST_THREADS][SLOTS];
static pthread_barrier_t all_here;

static size_t acquisitions(void) { return tarn_stats_read().shared_lock_acquisitions; }

static void run_half(size_t index, uint64_t *state, size_t *count) {
    for (size_t step = 0; step < STEPS_IN_HALF / threads; step++) {
        size_t owner = (index + (pattern->passed && step % 2)) % threads;
        void *block = must(malloc(spread_size(state, pattern->least, pattern->doublings)));
        free(atomic_exchange(&slots[owner][below(state, pattern->slots)], block));
    }
    pthread_barrier_wait(&all_here);
    if (index == 0) *count = acquisitions();
    pthread_barrier_wait(&all_here);
}

static uint64_t work(size_t index) {
    uint64_t state = index + 1;
    pthread_barrier_wait(&all_here);
    run_half(index, &state, &at_half);
    run_half(index, &state, &at_end);
    return 2 * (STEPS_IN_HALF / threads);
}

int main(int argc, char **argv) {
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (argc == 1) puts(patterns[i].name);
        if (argc == 3 && strcmp(argv[1], patterns[i].name) == 0) pattern = &patterns[i];
    }
    if (argc == 1) return 0;
    threads = pattern ? strtoul(argv[2], NULL, 10) : 0;
    if (threads < 1 || threads > MOST_THREADS) {
        fprintf(stderr, "usage: malloc_locks PATTERN 1..%d; alone, it lists them\n", MOST_THREADS);
        return 2;
    }

    pthread_barrier_init(&all_here, NULL, (unsigned)threads);
    size_t at_start = acquisitions();
    double millions_in_half = (double)run_workers(threads, work) / 1e6;
    printf("%.1f %.1f\n", (double)(acquisitions() - at_start) / (2 * millions_in_half),
           (double)(at_end - at_half) / millions_in_half);
    return 0;
}
