/* After mlockall nothing can be purged, but a freed spike of 200 MiB still goes back: under 48 MiB
   stay, and calloc gives zeroes afterwards. */
#include "spike.h"

static void free_locked_spike(size_t size) {
    size_t count = 200 * MIB / size;
    double base = rss_before_spike();
    REQUIRE(mlockall(MCL_FUTURE) == 0);
    for (size_t i = 0; i < count; i++) spike[i] = filled(size);
    for (size_t i = 0; i < count; i++) free(spike[i]);
    double left = rss_mib() - base;
    printf("blocks of %zu bytes: %.0f MiB left\n", size, left);
    REQUIRE(left < 48);
    for (size_t i = 0; i < count; i++) {
        void *block = calloc(1, size);
        REQUIRE(block && holds_only(block, 0, size));
    }
}

int main(void) {
    const size_t sizes[] = {1000, 40 * KIB, MIB, 5 * MIB, 100 * MIB};
    skip_unless_may_lock(512 * MIB);
    CHECK_EACH(free_locked_spike, sizes);
    return verdict();
}
