/* Buffers that are hardly touched, as stacks and hash tables often are, stay out of memory: 256 MiB
   of them with one byte written in each take under 48 MiB, by malloc or calloc, at any size. */
#include "case.h"

static double sparse_mib(size_t size, bool zeroed) {
    double base = rss_mib();
    for (size_t total = 0; total < 256 * MIB; total += size) {
        char *block = zeroed ? calloc(1, size) : malloc(size);
        REQUIRE(block);
        *block = 1;
    }
    return rss_mib() - base;
}

int main(void) {
    double worst = 0;
    for (size_t size = 256 * KIB; size <= 8 * MIB; size *= 2)
        for (int zeroed = 0; zeroed < 2; zeroed++) {
            double grown = sparse_mib(size, zeroed) * 4096 / (double)os_page();
            if (grown > worst) worst = grown;
        }
    printf("at most %.0f MiB resident\n", worst);
    return worst >= 48;
}
