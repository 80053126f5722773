/* Sparse survivors do not keep a phase's memory from the next size. Eight phases of 64 MiB, each
   leaving one block in every 64 KiB, peak under 224 MiB, where holding them all takes 512. */
#include "spike.h"

int main(void) {
    static const size_t sizes[] = {256, 400, 640, 1000, 1500, 2300, 3500, 5000};
    double base = rss_before_spike();
    for (size_t phase = 0; phase < COUNT_OF(sizes); phase++)
        leave_survivors(spike, 64 * MIB / sizes[phase], sizes[phase], 64 * KIB / sizes[phase]);
    double peak = peak_mib() - base;
    printf("%.0f MiB peak\n", peak);
    return peak >= 224;
}
