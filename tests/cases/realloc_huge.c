/* Growing a full 128 MiB block moves pages instead of holding two copies (peak under
   160 MiB), and shrinking it to 1 MiB gives the rest back (under 32 MiB). */
#include "case.h"

int main(void) {
    const size_t size = 128 << 20;
    double base = rss_mib();
    char *p = filled(size);
    void *neighbour = malloc(size / 4);
    p = resized(p, 2 * size);
    REQUIRE(p[size - 1] == 0x5a);
    double peak = peak_mib() - base;
    p = resized(p, MIB);
    REQUIRE(p[MIB - 1] == 0x5a);
    double shrunk = rss_mib() - base;
    free(neighbour);
    free(p);
    printf("%.0f MiB peak, %.0f after shrink\n", peak, shrunk);
    return peak >= 160 || shrunk >= 32;
}
