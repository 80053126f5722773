/* Four producers replace random members of a fixed 37 MiB live set and one thread
   that never allocates frees the old ones. The footprint stays under 64 MiB. */
#include "case.h"

enum { PRODUCERS = 4, LIVE = 16384, SIZE = 600, BATCH = 1024, ROUNDS = 300 };
static void *live[PRODUCERS][LIVE], *handoff[BATCH];
static sem_t vacant, loaded;
static double peak;

static void *produce(void *arg) {
    void **mine = live[(uintptr_t)arg], *old[BATCH];
    unsigned seed = (unsigned)(uintptr_t)arg + 1;
    for (int i = 0; i < LIVE; i++) mine[i] = filled(SIZE);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < BATCH; i++) {
            unsigned at = next_random(&seed) % LIVE;
            old[i] = mine[at];
            mine[at] = filled(SIZE);
        }
        sem_wait(&vacant);
        memcpy(handoff, old, sizeof old);
        sem_post(&loaded);
    }
    return NULL;
}

static void *consume(void *arg) {
    for (int round = 0; round < PRODUCERS * ROUNDS; round++) {
        sem_wait(&loaded);
        for (int i = 0; i < BATCH; i++) free(handoff[i]);
        sem_post(&vacant);
        double now = round % 16 ? 0 : rss_mib();
        if (now > peak) peak = now;
    }
    return arg;
}

int main(void) {
    pthread_t threads[PRODUCERS + 1];
    watchdog(4);
    sem_init(&vacant, 0, 1);
    sem_init(&loaded, 0, 0);
    double base = rss_mib();
    for (uintptr_t i = 0; i <= PRODUCERS; i++)
        pthread_create(&threads[i], NULL, i < PRODUCERS ? produce : consume, (void *)i);
    for (int i = 0; i <= PRODUCERS; i++) pthread_join(threads[i], NULL);
    printf("%.0f MiB peak\n", peak - base);
    return peak - base >= 64;
}
