/* free and realloc(p, 0) leave errno alone at every size, also while threads contend for locks
   and when the system calls behind them fail, as a purge of locked pages does. */
#include "case.h"

enum { THREADS = 8, BLOCKS = 2048 };

static void release(void *block, size_t turn) {
    errno = EDOM;
    if (turn % 2)
        free(block);
    else
        REQUIRE(realloc(block, 0) == NULL);
    REQUIRE(errno == EDOM);
}

static void *contend(void *argument) {
    void *blocks[BLOCKS];
    for (int round = 0; round < 40; round++) {
        for (size_t i = 0; i < BLOCKS; i++) blocks[i] = malloc((size_t)16 << i % 14);
        for (size_t i = 0; i < BLOCKS; i++) release(blocks[i], i / 14);
    }
    return argument;
}

int main(void) {
    static void *blocks[BLOCKS];
    pthread_t threads[THREADS];
    watchdog(PATIENCE);
    release(NULL, 1);
    for (size_t size = 32 * KIB; size <= 32 * MIB; size *= 4) {
        size_t count = 64 * MIB / size;
        for (size_t i = 0; i < count; i++) {
            blocks[i] = filled(size);
            if (i % 16 == 0) mlock(blocks[i], 1);
        }
        for (size_t i = 0; i < count; i++) release(blocks[i], i);
    }
    for (int i = 0; i < THREADS; i++) threads[i] = start_thread(contend, NULL);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    puts("errno kept");
    return 0;
}
