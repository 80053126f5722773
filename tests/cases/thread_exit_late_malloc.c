/* A thread may first use the heap in the last round of its key destructors. That
   neither crashes nor leaks a thread cache: 2000 such threads add under 8 MiB. */
#include "case.h"

static pthread_key_t key;

static void destructor(void *value) {
    uintptr_t round = (uintptr_t)value;
    if (round < 4) {
        pthread_setspecific(key, (void *)(round + 1));
        return;
    }
    for (size_t size = 16; size <= 4096; size *= 2) free(filled(size));
}

static void *body(void *arg) {
    pthread_setspecific(key, (void *)1);
    return arg;
}

int main(void) {
    watchdog(3);
    free(filled(1));
    pthread_key_create(&key, destructor);
    double base = rss_mib();
    int threads = 0;
    for (; threads < 2000 && rss_mib() - base < 64; threads++) {
        pthread_join(start_thread(body, NULL), NULL);
    }
    double grown = rss_mib() - base;
    printf("%.1f MiB in %d threads\n", grown, threads);
    return grown >= 8;
}
