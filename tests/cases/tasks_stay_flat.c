/* 400 tasks of shifting sizes each leave a few blocks that outlive the next 32 tasks. The peak
   grows by under 16 MiB after the first half, and half of a 512 MiB address space can still be had
   in one block at the end. */
#include "spike.h"

enum { TASKS = 400, LIFETIME = 32, KEPT = 16 };

int main(int argc, char **argv) {
    static void *kept[LIFETIME][KEPT];
    if (argc == 1) restart_limited(argv, RLIMIT_AS, 512 * MIB);
    unsigned seed = 1;
    double halfway = 0;
    for (int task = 0; task < TASKS; task++) {
        size_t scale = (size_t)64 << next_random(&seed) % 11;
        size_t size = scale + next_random(&seed) % scale, stride = 4 * MIB / KEPT / size;
        leave_survivors(spike, stride * KEPT, size, stride);
        for (size_t i = 0; i < KEPT; i++) {
            free(kept[task % LIFETIME][i]);
            kept[task % LIFETIME][i] = spike[i * stride];
        }
        if (task == TASKS / 2) halfway = peak_mib();
    }
    double end = peak_mib();
    REQUIRE(malloc(256 * MIB));
    printf("%.0f MiB peak halfway, %.0f at the end\n", halfway, end);
    return end - halfway >= 16;
}
