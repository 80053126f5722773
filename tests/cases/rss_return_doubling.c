/* An array that doubles up to 256 MiB, by copying as a std::vector does, is a one-off spike,
   although each step needs memory just after the last gave some back: under 32 MiB stay. */
#include "case.h"

int main(void) {
    double base = rss_mib();
    void *array = NULL;
    for (size_t size = KIB; size <= 256 * MIB; size *= 2) {
        void *larger = filled(size);
        free(array);
        array = larger;
    }
    free(array);
    double held = rss_mib() - base;
    printf("%.0f of %.0f MiB held\n", held, peak_mib());
    return held >= 32;
}
