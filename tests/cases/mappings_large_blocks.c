/* 3,000 untouched blocks of 2 to 6 MiB take under 500 mappings, and still do once every other one
   is freed and the heap is trimmed. They stay untouched: under 128 MiB is resident. */
#include "spike.h"

enum { BLOCKS = 3000 };

int main(void) {
    if (sizeof(void *) < 8 || number_in("/proc/sys/vm/overcommit_memory", "") == 2)
        skip("12 GiB of address space is not to be had");
    unsigned seed = 1;
    int base = mapping_count();
    for (int i = 0; i < BLOCKS && rss_mib() < 128; i++) {
        spike[i] = malloc(2 * MIB + next_random(&seed) % (4 * MIB));
        REQUIRE(spike[i]);
    }
    int full = mapping_count() - base;
    double resident = rss_mib();
    for (int i = 0; i < BLOCKS; i += 2) free(spike[i]);
    malloc_trim(0);
    int chopped = mapping_count() - base;
    printf("%d mappings, then %d; %.0f MiB resident\n", full, chopped, resident);
    return full >= 500 || chopped >= 500 || resident >= 128;
}
