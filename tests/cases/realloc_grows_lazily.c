/* A table that is hardly touched stays small in memory when realloc makes it much larger, whether
   it grows in place or moves. */
#include "case.h"

static void grow(char *table, size_t size, bool obstructed) {
    REQUIRE(table);
    table[0] = 1;
    if (obstructed) REQUIRE(malloc(size));
    double base = anonymous_mib();
    table = resized(table, 4 * size);
    for (size_t offset = 0; offset < 4 * size; offset += MIB) table[offset] = 1;
    double added = anonymous_mib() - base;
    printf("from %zu MiB: %.0f MiB added\n", size / MIB, added);
    REQUIRE(added < 4 + mib(4 * size / MIB * os_page()));
}

static void zeroed_in_place(size_t size) { grow(calloc(1, size), size, false); }
static void zeroed_and_moved(size_t size) { grow(calloc(1, size), size, true); }
static void plain_in_place(size_t size) { grow(malloc(size), size, false); }
static void plain_and_moved(size_t size) { grow(malloc(size), size, true); }

int main(void) {
    const size_t plain[] = {MIB, 4 * MIB, 13 * MIB}, zeroed[] = {4 * MIB, 16 * MIB, 64 * MIB};
    CHECK_EACH(plain_in_place, plain);
    CHECK_EACH(plain_and_moved, plain);
    CHECK_EACH(zeroed_in_place, zeroed);
    CHECK_EACH(zeroed_and_moved, zeroed);
    return verdict();
}
