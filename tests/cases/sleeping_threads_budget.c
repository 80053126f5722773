/* All thread caches keep to one budget: 1,000 threads that each used every size, many times over,
   and then sleep hold under 150 MiB, stacks included. */
#include "case.h"

enum { THREADS = 1000, BATCH = 32 };
static sem_t asleep;

static void *body(void *argument) {
    for (size_t size = 16; size <= 256 * KIB; size += size < 128 ? 16 : size / 8) {
        char *blocks[BATCH];
        int count = size <= KIB ? BATCH : size <= 32 * KIB ? 4 : 1;
        for (int round = 0; round < 2; round++) {
            for (int i = 0; i < count; i++) {
                blocks[i] = malloc(size);
                REQUIRE(blocks[i]);
                for (size_t at = 0; at < size; at += 4096) blocks[i][at] = FILL;
            }
            for (int i = 0; i < count; i++) free(blocks[i]);
        }
    }
    sem_post(&asleep);
    pause();
    return argument;
}

int main(void) {
    watchdog(PATIENCE);
    sem_init(&asleep, 0, 0);
    double base = rss_mib();
    for (int i = 0; i < THREADS && rss_mib() - base < 1024; i++) {
        start_thread(body, NULL);
        sem_wait(&asleep);
    }
    double held = rss_mib() - base;
    printf("%.0f MiB held\n", held);
    return held >= 150;
}
