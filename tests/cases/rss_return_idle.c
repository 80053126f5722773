/* After a 256 MiB spike of small blocks is freed, a process that only sleeps for 2 s
   holds under 64 MiB, although one late block is still alive. */
#include "spike.h"

int main(void) {
    double base;
    void *pin = freed_spike(&base);
    sleep(2);
    double held = rss_mib() - base;
    free(pin);
    printf("%.0f MiB held\n", held);
    return held >= 64;
}
