/* A spike of 256 MiB goes back at once even when it is freed in random order, so that every cached
   block holds on to different pages: under 64 MiB stay. */
#include "spike.h"

int main(void) {
    unsigned seed = 1;
    double base = rss_before_spike();
    for (size_t i = 0; i < COUNT_OF(spike); i++) spike[i] = filled(16 + next_random(&seed) % 2016);
    for (size_t count = COUNT_OF(spike); count; count--) {
        size_t i = next_random(&seed) % count;
        free(spike[i]);
        spike[i] = spike[count - 1];
    }
    double left = rss_mib() - base;
    printf("%.0f MiB left\n", left);
    return left >= 64;
}
