/* Eight threads replace each other's blocks in a 256 MiB heap, free it and end. What they had
   cached does not pin it, although nobody uses the heap again: under 64 MiB stay. */
#include "spike.h"

enum { THREADS = 8 };
static pthread_barrier_t barrier;

static void *work(void *number) {
    unsigned seed = (unsigned)(size_t)number;
    for (size_t step = 0; step < 3 * COUNT_OF(spike) / THREADS; step++) {
        size_t least = (size_t)64 << (next_random(&seed) >> 8) % 6;
        void *block = filled(least + next_random(&seed) % least);
        void **slot = &spike[next_random(&seed) / 64 % COUNT_OF(spike)];
        free(__atomic_exchange_n(slot, block, __ATOMIC_ACQ_REL));
    }
    pthread_barrier_wait(&barrier);
    for (size_t i = (size_t)number; i < COUNT_OF(spike); i += THREADS) free(spike[i]);
    return NULL;
}

int main(void) {
    double base = rss_before_spike();
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (size_t i = 0; i < THREADS; i++) threads[i] = start_thread(work, (void *)i);
    for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    double held = rss_mib() - base;
    printf("%.0f of %.0f MiB held\n", held, peak_mib());
    return held >= 64;
}
