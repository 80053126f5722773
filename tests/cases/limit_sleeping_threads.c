/* Under a limit of 64 MiB, threads that have freed everything and sleep do not keep another from
   getting 48 MiB. */
#include "case.h"

enum { THREADS = 64 };
static pthread_barrier_t done;

static void *work(void *unused) {
    void *blocks[600];
    unsigned seed = 1;
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < 600; i++) blocks[i] = malloc(16 + next_random(&seed) % 4096);
        shuffle(blocks, 600, seed);
        for (int i = 0; i < 600; i++) free(blocks[i]);
    }
    pthread_barrier_wait(&done);
    pause();
    return unused;
}

int main(int argc, char **argv) {
    if (argc == 1) restart_with_options(argv, "limit=64M");
    watchdog(PATIENCE);
    pthread_barrier_init(&done, NULL, 2);
    for (int i = 0; i < THREADS; i++) {
        start_thread(work, NULL);
        pthread_barrier_wait(&done);
    }
    void *block = malloc(48 * MIB);
    puts(block ? "granted" : "refused");
    return !block;
}
