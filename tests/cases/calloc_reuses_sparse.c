/* Tables of a few MiB that are hardly touched stay out of memory when they are freed and made
   again: four rounds of 256 MiB, with two bytes written in each table, peak under 48 MiB. */
#include "case.h"

static void use_tables(size_t size, unsigned *seed) {
    char *tables[256];
    size_t count = 256 * MIB / size;
    for (size_t i = 0; i < count; i++) {
        REQUIRE(tables[i] = calloc(1, size));
        tables[i][next_random(seed) % size] = tables[i][size - 1] = 1;
    }
    for (size_t i = 0; i < count; i++) free(tables[i]);
}

int main(void) {
    unsigned seed = 1;
    for (int round = 0; round < 4; round++) use_tables(2 * MIB + 12345, &seed);
    printf("peak %.0f MiB\n", peak_mib());
    return peak_mib() * 4096 / (double)os_page() >= 48;
}
