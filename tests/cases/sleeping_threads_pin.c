/* Eight workers each free 32 MiB in random order, and sleep. After the main thread trims, the
   process holds under 16 MiB. */
#include "sleepers.h"

int main(void) {
    double base = put_workers_to_sleep();
    malloc_trim(0);
    double held = anonymous_mib() - base;
    printf("%.0f MiB held\n", held);
    return held >= SLEEPERS_MAY_PIN_MIB;
}
