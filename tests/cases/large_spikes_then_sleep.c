/* A process that spikes to 256 MiB of large blocks four times and then sleeps holds under 72 MiB
   that the system cannot take back. */
#include "case.h"

static void spike_and_sleep(size_t size) {
    static void *blocks[256];
    size_t count = 256 * MIB / size;
    for (int round = 0; round < 4; round++) {
        for (size_t i = 0; i < count; i++) blocks[i] = filled(size);
        for (size_t i = 0; i < count; i++) free(blocks[i]);
    }
    double held = unreclaimable_mib();
    printf("blocks of %zu MiB: %.0f MiB held\n", size / MIB, held);
    REQUIRE(held < 72);
}

int main(void) {
    const size_t sizes[] = {2 * MIB, 4 * MIB, 8 * MIB};
    CHECK_EACH(spike_and_sleep, sizes);
    return verdict();
}
