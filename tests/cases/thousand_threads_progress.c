/* 1,000 threads that start together on two processors, and pass blocks of all sizes among them, all
   finish. Waiters that spin on a preempted lock holder turn this second of work into minutes. */
#include "case.h"

#include <sched.h>
#include <stdatomic.h>

enum { THREADS = 1000, SLOTS = 1024 };
static _Atomic(size_t *) slots[SLOTS];
static pthread_barrier_t start;

static void *body(void *argument) {
    unsigned seed = (unsigned)(uintptr_t)argument;
    pthread_barrier_wait(&start);
    for (int i = 0; i < 1500; i++) {
        size_t slot = next_random(&seed) % SLOTS;
        size_t *block = malloc((size_t)16 << next_random(&seed) % 14);
        REQUIRE(block);
        *block = slot;
        block = atomic_exchange(&slots[slot], block);
        REQUIRE(!block || *block == slot);
        free(block);
    }
    return NULL;
}

static void keep_two_processors(void) {
    cpu_set_t set;
    REQUIRE(sched_getaffinity(0, sizeof set, &set) == 0);
    for (int processor = 0; CPU_COUNT(&set) > 2; processor++) CPU_CLR(processor, &set);
    REQUIRE(sched_setaffinity(0, sizeof set, &set) == 0);
}

int main(void) {
    static pthread_t threads[THREADS];
    watchdog(PATIENCE);
    keep_two_processors();
    pthread_barrier_init(&start, NULL, THREADS);
    for (uintptr_t i = 0; i < THREADS; i++) threads[i] = start_thread(body, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    printf("finished in %.1f s of processor time\n", (double)clock() / CLOCKS_PER_SEC);
    return 0;
}
