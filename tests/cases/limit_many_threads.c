/* Threads that run out of address space together are each refused cleanly, and once they have freed
   everything, most of it can be had in one block. */
#include "exhaust.h"

enum { THREADS = 16 };

static pthread_barrier_t start;

static void *exhaust_in_each_size(void *argument) {
    pthread_barrier_wait(&start);
    for (size_t size = 256; size <= MIB; size *= 16) exhaust(size);
    return argument;
}

int main(int argc, char **argv) {
    if (argc == 1) restart_limited(argv, RLIMIT_AS, 128 * MIB);
    watchdog(PATIENCE);
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) threads[i] = start_thread(exhaust_in_each_size, NULL);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    return exhaust_and_recover(80, 64);
}
