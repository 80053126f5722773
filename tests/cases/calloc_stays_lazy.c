/* A large calloc does not touch its pages, on first use or on reuse: four rounds of
   256 MiB with one byte written keep the process under 32 MiB. */
#include "case.h"

int main(void) {
    double base = rss_mib(), peak = 0;
    for (int round = 0; round < 4; round++) {
        char *p = calloc(256, 1 << 20);
        if (!p || p[12345678]) {
            puts("calloc failed or not zero");
            return 1;
        }
        p[12345678] = 1;
        double now = rss_mib() - base;
        if (now > peak) peak = now;
        free(p);
    }
    printf("%.0f MiB resident\n", peak);
    return peak >= 32;
}
