/* A spike that repeats may be kept for a while. Once it stops, light use brings the process under
   32 MiB within seconds, even if that use is of one size and never misses a cache. */
#include "spike.h"

int main(void) {
    double base, unused;
    freed_spike(&base);
    for (int i = 0; i < 2; i++) freed_spike(&unused);
    int pauses = 0;
    for (; pauses < 500 && rss_mib() - base >= 32; pauses++) {
        free(filled(64));
        usleep(10000);
    }
    double left = rss_mib() - base;
    printf("%.0f MiB left after %.1f s\n", left, pauses / 100.0);
    return left >= 32;
}
