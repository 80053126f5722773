/* Memory freed in one size serves another: phases of 64 MiB, each of a new size from small to huge
   and back, peak under 112 MiB. */
#include "spike.h"

int main(void) {
    static const size_t sizes[] = {256, 3000, 20000, 200 * KIB, 3 * MIB, 64 * MIB, 40000, 512};
    double base = rss_before_spike();
    for (size_t phase = 0; phase < COUNT_OF(sizes); phase++) {
        size_t count = 64 * MIB / sizes[phase];
        for (size_t i = 0; i < count; i++) spike[i] = filled(sizes[phase]);
        for (size_t i = 0; i < count; i++) free(spike[i]);
    }
    double peak = peak_mib() - base;
    printf("%.0f MiB peak\n", peak);
    return peak >= 112;
}
