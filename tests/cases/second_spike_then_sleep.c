/* A process that spikes to 400 MiB three times and then sleeps holds under 80 MiB that the system
   cannot take back. */
#include "case.h"

int main(void) {
    static void *blocks[1600];
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 1600; i++) blocks[i] = filled(256 * KIB);
        for (int i = 0; i < 1600; i++) free(blocks[i]);
    }
    sleep(2);
    double held = unreclaimable_mib();
    printf("%.0f MiB held\n", held);
    return held >= 80;
}
