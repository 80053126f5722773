/* A power of two plus a small header is a common size. Filled blocks of it cost under 15% extra. */
#include "case.h"

int main(void) {
    double worst = 0;
    for (size_t payload = 4 * KIB; payload <= 64 * KIB; payload *= 2) {
        double base = anonymous_mib();
        for (size_t i = 0; i < 64 * MIB / payload; i++) filled(payload + 24);
        double extra = (anonymous_mib() - base) / 64 - 1;
        if (extra > worst) worst = extra;
    }
    printf("%.0f%% extra at worst\n", worst * 100);
    return worst >= 0.15;
}
