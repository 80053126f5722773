/* malloc_trim(0) acts on the allocator in use: after a freed 256 MiB spike it leaves
   under 16 MiB at once. */
#include "spike.h"

int main(void) {
    double base;
    void *pin = freed_spike(&base);
    malloc_trim(0);
    double held = rss_mib() - base;
    free(pin);
    printf("%.0f MiB held\n", held);
    return held >= 16;
}
