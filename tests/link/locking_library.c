/* A library that keeps its state safe across fork, and calls malloc under its own mutex. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int forking;

static void lock(void) {
    forking = 1;
    pthread_mutex_lock(&mutex);
}

static void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void start(void) { pthread_atfork(lock, unlock, unlock); }

/* Takes the mutex, says so, and calls `work` once a fork is waiting for the mutex. */
void work_during_fork(void (*ready)(void), void (*work)(void)) {
    pthread_mutex_lock(&mutex);
    ready();
    while (!forking) usleep(1000);
    work();
    pthread_mutex_unlock(&mutex);
}
