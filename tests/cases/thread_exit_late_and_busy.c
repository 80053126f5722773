/* A thread may first use the heap in the last round of its key destructors, and use it a lot. That
   leaks no thread cache: 2,000 such threads, eight at a time, add under 24 MiB. */
#include "case.h"

static pthread_key_t key;

static void destructor(void *value) {
    uintptr_t round = (uintptr_t)value;
    if (round < 4)
        pthread_setspecific(key, (void *)(round + 1));
    else
        for (size_t size = 16; size <= 4 * KIB; size += 16) free(filled(size));
}

static void *body(void *argument) {
    pthread_setspecific(key, (void *)1);
    return argument;
}

int main(void) {
    watchdog(PATIENCE);
    free(filled(1));
    pthread_key_create(&key, destructor);
    double base = rss_mib();
    for (int batch = 0; batch < 250; batch++) {
        pthread_t threads[8];
        for (size_t i = 0; i < COUNT_OF(threads); i++) threads[i] = start_thread(body, NULL);
        for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
    }
    double grown = rss_mib() - base;
    printf("%.1f MiB added\n", grown);
    return grown >= 24;
}
