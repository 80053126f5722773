/* Blocks freed by another thread become reusable while the thread that made them
   sleeps: 128 MiB live at any time needs under 176 MiB. */
#include "case.h"

enum { BLOCKS = 256 * 1024, SIZE = 512 };
static void *blocks[BLOCKS];
static sem_t ready;

static void *owner(void *arg) {
    for (int i = 0; i < BLOCKS; i++) blocks[i] = filled(SIZE);
    sem_post(&ready);
    pause();
    return arg;
}

int main(void) {
    pthread_t t;
    memset(blocks, 0, sizeof blocks);
    sem_init(&ready, 0, 0);
    double base = rss_mib();
    pthread_create(&t, NULL, owner, NULL);
    sem_wait(&ready);
    for (int i = 0; i < BLOCKS; i++) free(blocks[i]);
    for (int i = 0; i < BLOCKS; i++) blocks[i] = filled(SIZE);
    double used = rss_mib() - base;
    printf("%.0f MiB for 128 live\n", used);
    return used >= 176;
}
