/* A program may lock a block that holds a secret, and free it without unlocking. Such blocks do not
   keep the rest of a freed 256 MiB spike from going back: under 32 MiB stay. */
#include "spike.h"

int main(void) {
    double base = rss_before_spike();
    for (size_t i = 0; i < COUNT_OF(spike); i++) spike[i] = filled(1000);
    for (size_t i = 100; i < COUNT_OF(spike); i += COUNT_OF(spike) / 4)
        if (mlock(spike[i], 1000)) skip("memory cannot be locked");
    for (size_t i = 0; i < COUNT_OF(spike); i++) free(spike[i]);
    double left = rss_mib() - base;
    for (size_t total = 0; total < 64 * MIB; total += MIB) {
        void *block = calloc(1, MIB);
        REQUIRE(block && holds_only(block, 0, MIB));
    }
    printf("%.0f MiB left\n", left);
    return left >= 32;
}
