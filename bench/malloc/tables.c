/* Workloads that replace random entries of tables by small blocks, on 1 to 64 threads. */
#include "workloads.h"

#include <semaphore.h>

typedef struct {
    uint64_t **slots, state, sum;
    size_t count, steps;
} table;

static table new_table(size_t count, size_t steps, uint64_t seed) {
    return (table){must(calloc(count, sizeof(void *))), seed, 0, count, steps};
}

/* Replaces random entries of a table by blocks of random small sizes. */
static void *replace_entries(void *argument) {
    table t = *(table *)argument;
    for (size_t step = 0; step < t.steps; step++) {
        uint64_t **slot = &t.slots[below(&t.state, t.count)];
        if (*slot) t.sum += **slot;
        free(*slot);
        *slot = must(malloc(small_size(&t.state)));
        **slot = step;
    }
    *(table *)argument = t;
    return NULL;
}

/* Each generation of threads takes over the tables of its neighbours in the one before. */
static uint64_t run_tables(int threads, int generations, size_t count, size_t steps) {
    table tables[threads];
    pthread_t ids[threads];
    uint64_t sum = 0;
    for (int i = 0; i < threads; i++) tables[i] = new_table(count, steps, i + 1);
    for (int generation = 0; generation < generations; generation++) {
        for (int i = 0; i < threads; i++)
            ids[i] = start_thread(replace_entries, &tables[(i + generation) % threads]);
        for (int i = 0; i < threads; i++) pthread_join(ids[i], NULL);
    }
    for (int i = 0; i < threads; i++) sum += tables[i].sum;
    return sum;
}

uint64_t churn(void) { return run_tables(1, 1, 4000, 30000000); }
uint64_t churn_big(void) { return run_tables(2, 1, 1000000, 3000000); }
uint64_t handover(void) { return run_tables(2, 200, 10000, 100000); }
uint64_t crowd(void) { return run_tables(64, 4, 2000, 200000); }

enum { LINES = 8, SUCCESSORS = 40, HEIRLOOMS = 5000, STEPS_EACH = 60000 };

typedef struct {
    table table;
    int threads_left;
    sem_t done;
} line;

static void *serve_and_hand_on(void *argument) {
    line *self = argument;
    table t = self->table;
    pthread_detach(pthread_self());
    for (size_t step = 0; step < t.steps; step++) {
        uint64_t **slot = &t.slots[below(&t.state, t.count)];
        t.sum += **slot;
        free(*slot);
        *slot = must(malloc(8 + below(&t.state, 992)));
        **slot = step;
    }
    self->table = t;
    if (--self->threads_left)
        start_thread(serve_and_hand_on, self);
    else
        sem_post(&self->done);
    return NULL;
}

/* Each thread replaces blocks of 8 to 1,000 bytes, starts its own successor and ends, with no pause
 * between generations. The main thread made the first blocks, and dealt them out in turn. */
uint64_t heirs(void) {
    static line lines[LINES];
    uint64_t state = 1, sum = 0;
    for (size_t i = 0; i < LINES; i++) {
        lines[i].table = new_table(HEIRLOOMS, STEPS_EACH, i + 1);
        lines[i].threads_left = SUCCESSORS;
        sem_init(&lines[i].done, 0, 0);
    }
    for (size_t i = 0; i < LINES * HEIRLOOMS; i++)
        lines[i % LINES].table.slots[i / LINES] = filled(8 + below(&state, 992));
    for (size_t i = 0; i < LINES; i++) start_thread(serve_and_hand_on, &lines[i]);
    for (size_t i = 0; i < LINES; i++) {
        sem_wait(&lines[i].done);
        sum += lines[i].table.sum;
    }
    return sum;
}
