/* A service with steady live data, two big buffers and a trim now and then maps under 300 MiB,
   however long it runs. */
#include "case.h"

int main(void) {
    static void *blocks[4000];
    void *kept = NULL;
    unsigned seed = 1;
    for (int round = 1; round <= 1200; round++) {
        for (int i = 0; i < 2000; i++) {
            unsigned slot = next_random(&seed) % 4000, kind = next_random(&seed) % 100;
            free(blocks[slot]);
            blocks[slot] = malloc(1 + next_random(&seed) % (kind < 90   ? 1000
                                                            : kind < 99 ? 40000
                                                                        : 600000));
        }
        free(kept);
        kept = malloc(33 * MIB + next_random(&seed) % (8 * MIB));
        if (round % 10 == 0) malloc_trim(0);
        free(realloc(malloc(33 * MIB), 45 * MIB));
    }
    double mapped = number_in("/proc/self/status", "VmSize:") / 1024.0;
    printf("%.0f MiB mapped\n", mapped);
    return mapped >= 300;
}
