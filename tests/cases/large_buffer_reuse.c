/* A 40 MiB buffer allocated, filled and freed in a tight loop keeps its pages between
   rounds: after warming up, under a tenth of them fault again. */
#include "case.h"

static long faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

int main(void) {
    enum { SIZE = 40 << 20, ROUNDS = 12 };
    for (int i = 0; i < 4; i++) free(filled(SIZE));
    long before = faults();
    for (int i = 0; i < ROUNDS; i++) free(filled(SIZE));
    long each = (faults() - before) / ROUNDS;
    printf("%ld faults per round\n", each);
    return each >= SIZE / sysconf(_SC_PAGESIZE) / 10;
}
