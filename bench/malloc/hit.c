/* Pairs of malloc and free that both hit the thread's cache, for callgrind to count. It collects
 * only within counted_pairs, whose own instructions are then subtracted. Prints the number. */
#include <stdio.h>
#include <stdlib.h>

enum { PAIRS = 100000, SIZE = 48, BURST = 2 };

/* Two at a time, since freeing the block just allocated is a case that a cache may special-case. */
__attribute__((noinline)) void counted_pairs(void) {
    for (int i = 0; i < PAIRS; i += BURST) {
        void *first = malloc(SIZE), *second = malloc(SIZE);
        free(first);
        free(second);
    }
}

int main(void) {
    for (int i = 0; i < PAIRS; i++) free(malloc(SIZE)); /* sets the cache up */
    counted_pairs();
    printf("%d\n", PAIRS);
    return 0;
}
