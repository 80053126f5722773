/* What leaves the RSS in a trim is free for others, and not tied up in partly purged huge pages. */
#include "case.h"

int main(void) {
    static void *blocks[64 * 1024];
    double before = partly_purged_mib();
    leave_survivors(blocks, COUNT_OF(blocks), KIB, 512);
    malloc_trim(0);
    double hidden = partly_purged_mib() - before;
    printf("%.0f MiB of RSS, and %.0f MiB more that it does not show\n", rss_mib(), hidden);
    return hidden >= 8;
}
