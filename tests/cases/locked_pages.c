/* After mlockall, every new writable mapping is resident and a purge fails, keeping the old data.
   A little use still costs under 64 MiB, and calloc still gives zeroes, after a trim too. */
#include "spike.h"

int main(void) {
    skip_unless_may_lock(512 * MIB);
    double base = rss_before_spike();
    REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    use_sizes_up_to(64 * KIB);
    double locked = rss_mib() - base;
    printf("%.0f MiB locked\n", locked);
    CHECK(locked < 64);
    for (size_t size = 512; size <= 32 * MIB; size *= 16) {
        size_t count = 32 * MIB / size, dirty = 0;
        for (size_t i = 0; i < count; i++) spike[i] = filled(size);
        for (int trimmed = 0; trimmed < 2; trimmed++) {
            for (size_t i = 0; i < count; i++) free(spike[i]);
            if (trimmed) malloc_trim(0);
            for (size_t i = 0; i < count; i++) {
                spike[i] = calloc(1, size);
                REQUIRE(spike[i]);
                dirty += !holds_only(spike[i], 0, size);
                memset(spike[i], FILL, size);
            }
        }
        for (size_t i = 0; i < count; i++) free(spike[i]);
        CHECK(dirty == 0);
    }
    return verdict();
}
