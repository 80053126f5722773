/* A process that spikes to 256 MiB of small blocks three times and then sleeps holds under 52 MiB
   that the system cannot take back. */
#include "case.h"

static void spike_and_sleep(size_t size) {
    for (int round = 0; round < 3; round++) {
        void **first = filled(size), **last = first;
        for (size_t bytes = 0; bytes < 256 * MIB; bytes += size) last = *last = filled(size);
        *last = NULL;
        for (void **next; first; first = next) next = *first, free(first);
    }
    for (int tick = 0; tick < 20 && unreclaimable_mib() >= 52; tick++) usleep(100000);
    double held = unreclaimable_mib();
    printf("blocks of %zu bytes: %.0f MiB held\n", size, held);
    REQUIRE(held < 52);
}

int main(void) {
    const size_t sizes[] = {200, 3000, 20 * KIB};
    CHECK_EACH(spike_and_sleep, sizes);
    return verdict();
}
