/* A program that allocates a little is under 1 MiB larger than it is on the C library's allocator.
 */
#include "case.h"

int main(int argc, char **argv) {
    for (size_t size = 16; size <= 4 * KIB; size *= 2) filled(size);
    /* Unlike the counters of statm, this one is exact. */
    double resident = number_in("/proc/self/smaps_rollup", "Rss:");
    if (argc == 1) {
        char measured[32], *no_preload[] = {NULL};
        snprintf(measured, sizeof measured, "%.0f", resident);
        execle("/proc/self/exe", argv[0], measured, (char *)NULL, no_preload);
        return 2;
    }
    double extra = strtod(argv[1], NULL) - resident;
    printf("%.0f KiB more\n", extra);
    return extra >= 1024;
}
