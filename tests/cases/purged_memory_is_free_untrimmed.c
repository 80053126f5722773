/* What leaves the RSS with no trim is free for others too, whatever the size of the blocks. */
#include "case.h"

static void thin_out(size_t size) {
    static void *blocks[128 * 1024];
    double before = partly_purged_mib();
    leave_survivors(blocks, 128 * MIB / size, size, size < MIB ? MIB / size : 2);
    double hidden = partly_purged_mib() - before;
    printf("blocks of %zu bytes: %.0f MiB hidden\n", size, hidden);
    REQUIRE(hidden < 8);
}

int main(void) {
    const size_t sizes[] = {KIB, 20 * KIB, 300 * KIB, 3 * MIB};
    partly_purged_mib(); /* Skips, if it must. */
    CHECK_EACH(thin_out, sizes);
    return verdict();
}
