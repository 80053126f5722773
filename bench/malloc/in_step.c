/* malloc_in_step SIZE: prints the nanoseconds for one word, as buffers of SIZE bytes are walked in
 * step. There are 256 of them, or 64 from 64 KiB on. */
#include "in_step.h"

enum { LEAST_STEPS = 8 * MIB, LARGEST = 64 * MIB };

int main(int argc, char **argv) {
    char *end = NULL;
    long size = argc == 2 ? strtol(argv[1], &end, 10) : 0;
    if (size < 8 || size > LARGEST || *end) {
        fprintf(stderr, "usage: malloc_in_step SIZE, from 8 to %d\n", LARGEST);
        return 2;
    }
    buffer_set set = equal_buffers(size < 64 * KIB ? MOST_BUFFERS : 64, (size_t)size);
    size_t pass = set.count * set.words, steps = (LEAST_STEPS + pass - 1) / pass * pass;
    uint64_t start = nanoseconds();
    volatile uint64_t sum = walk_in_step(set, steps);
    (void)sum;
    printf("%.3f\n", (double)(nanoseconds() - start) / (double)steps);
    return 0;
}
