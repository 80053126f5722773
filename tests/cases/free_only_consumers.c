/* Threads that only free, and then sleep, do not sit on what they freed. After 200 of them have
   each been handed 4 MiB of all sizes, the process holds under 64 MiB. */
#include "case.h"

static void *handed[4096];
static size_t count;
static sem_t freed;

static void *consume(void *argument) {
    while (count) free(handed[--count]);
    sem_post(&freed);
    pause();
    return argument;
}

int main(void) {
    unsigned seed = 1;
    watchdog(PATIENCE);
    sem_init(&freed, 0, 0);
    double base = rss_mib();
    for (int i = 0; i < 200; i++) {
        for (size_t bytes = 0, size; bytes < 4 * MIB && count < COUNT_OF(handed); bytes += size) {
            size_t scale = (size_t)32 << next_random(&seed) % 12;
            size = 1 + next_random(&seed) % scale;
            handed[count++] = filled(size);
        }
        start_thread(consume, NULL);
        sem_wait(&freed);
    }
    double held = rss_mib() - base;
    printf("%.0f MiB held\n", held);
    return held >= 64;
}
