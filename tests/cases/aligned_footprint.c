/* The padding that aligns a block is not held: 2,048 blocks of 16 KiB, aligned to 64 KiB in memory
   that has been used before, leave the gaps between them to 64 MiB of small blocks, under 144 MiB
   in all. */
#include "spike.h"

int main(void) {
    double base = rss_before_spike();
    leave_survivors(spike, 64 * KIB, KIB, 64 * KIB);
    for (int i = 0; i < 2048; i++) {
        void *block = aligned_alloc(64 * KIB, 16 * KIB);
        REQUIRE(block);
        memset(block, FILL, 16 * KIB);
    }
    for (size_t i = 0; i < 64 * KIB; i++) filled(KIB);
    double held = rss_mib() - base;
    printf("%.0f MiB for 96 live\n", held);
    return held >= 144;
}
