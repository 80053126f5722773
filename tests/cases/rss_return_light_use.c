/* After a 256 MiB spike of small blocks is freed, 2.5 s of light heap use brings the
   process under 32 MiB, although one late block is still alive. */
#include "spike.h"

int main(void) {
    unsigned seed = 1;
    void *blocks[200];
    double base;
    void *pin = freed_spike(&base);
    for (int tick = 0; tick < 250 && rss_mib() - base >= 32; tick++) {
        for (int i = 0; i < 200; i++) blocks[i] = filled(16 + next_random(&seed) % 2000);
        for (int i = 0; i < 200; i++) free(blocks[i]);
        usleep(10000);
    }
    double held = rss_mib() - base;
    free(pin);
    printf("%.0f MiB held\n", held);
    return held >= 32;
}
