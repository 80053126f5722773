/* A busy thread may go on using the heap in every round of its key destructors, whether those keys
   are older or newer than the allocator's own. 1,000 such threads add under 8 MiB. */
#include "case.h"

static pthread_key_t older, newer;

static void work(void) {
    for (int i = 0; i < 20; i++) use_sizes_up_to(4 * KIB);
}

/* Each value names its key, and is set again for as long as the C library goes on. */
static void destructor(void *key) {
    work();
    pthread_setspecific(*(pthread_key_t *)key, key);
}

BEFORE_CONSTRUCTORS(earliest) { pthread_key_create(&older, destructor); }

static void *body(void *argument) {
    destructor(&older);
    destructor(&newer);
    REQUIRE(strerror(-1)); /* makes a buffer that glibc frees after the last round */
    return argument;
}

int main(void) {
    watchdog(PATIENCE);
    work();
    pthread_key_create(&newer, destructor);
    double base = rss_mib();
    for (int i = 0; i < 1000; i++) pthread_join(start_thread(body, NULL), NULL);
    double grown = rss_mib() - base;
    printf("%.1f MiB grown\n", grown);
    return grown >= 8;
}
