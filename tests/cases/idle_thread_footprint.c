/* A thread holding about 8 KiB in nine small blocks costs under 96 KiB, stack included.
   Eagerly filled caches or huge pages under per-thread memory break this. */
#include "case.h"

enum { THREADS = 256 };
static void *held[THREADS][9];
static sem_t started;

static void *body(void *arg) {
    for (int i = 0; i < 9; i++) ((void **)arg)[i] = filled((size_t)16 << i);
    sem_post(&started);
    pause();
    return NULL;
}

int main(void) {
    sem_init(&started, 0, 0);
    double base = rss_mib();
    for (int i = 0; i < THREADS; i++) {
        start_thread(body, held[i]);
        sem_wait(&started);
    }
    double each = (rss_mib() - base) * 1024 / THREADS;
    printf("%.0f KiB per thread\n", each);
    return each >= 96;
}
