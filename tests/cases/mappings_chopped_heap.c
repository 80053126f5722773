/* The kernel allows a process about 65,000 mappings. A heap of 1 GiB with every other block freed,
   trimmed and half refilled, takes under 256 of them. */
#include "spike.h"

int main(void) {
    static const size_t sizes[] = {16 * KIB, 48 * KIB, 160 * KIB, 600 * KIB};
    int base = mapping_count(), most = 0;
    for (size_t kind = 0; kind < COUNT_OF(sizes); kind++) {
        size_t count = 256 * MIB / sizes[kind];
        for (size_t i = 0; i < count; i++) {
            spike[i] = malloc(sizes[kind]);
            REQUIRE(spike[i]);
            *(char *)spike[i] = FILL;
        }
        for (size_t i = 0; i < count; i += 2) free(spike[i]);
        malloc_trim(0);
        for (size_t i = 0; i < count; i += 4) REQUIRE(malloc(sizes[kind]));
        int now = mapping_count() - base;
        if (now > most) most = now;
    }
    printf("%d mappings\n", most);
    return most >= 256;
}
