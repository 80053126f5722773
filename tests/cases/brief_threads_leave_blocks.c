/* 4,000 brief threads each work a little and leave four blocks behind, 5 MiB in all. What they
   used is not stranded around those blocks: the process grows by under 24 MiB. */
#include "case.h"

enum { THREADS = 4000, AT_ONCE = 8, KEPT = 4 };
static void *kept[THREADS][KEPT];

static size_t size_of(int index) { return (size_t)16 << 2 * index; }

static void *body(void *argument) {
    void *blocks[64], **mine = argument;
    for (int i = 0; i < KEPT; i++) {
        leave_survivors(blocks, COUNT_OF(blocks), size_of(i), COUNT_OF(blocks));
        mine[i] = blocks[0];
    }
    return NULL;
}

int main(void) {
    watchdog(PATIENCE);
    double base = rss_mib();
    for (int first = 0; first < THREADS; first += AT_ONCE) {
        pthread_t threads[AT_ONCE];
        for (int i = 0; i < AT_ONCE; i++) threads[i] = start_thread(body, kept[first + i]);
        for (int i = 0; i < AT_ONCE; i++) pthread_join(threads[i], NULL);
    }
    double grown = rss_mib() - base;
    for (int thread = 0; thread < THREADS; thread++) {
        for (int i = 0; i < KEPT; i++) {
            REQUIRE(holds_only(kept[thread][i], FILL, size_of(i)));
            free(kept[thread][i]);
        }
    }
    printf("%.0f MiB grown\n", grown);
    return grown >= 24;
}
