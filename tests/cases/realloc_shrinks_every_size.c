/* Whatever the size of a buffer, what realloc cuts off can be used again: blocks that were shrunk
   cost under a quarter more than their bytes. */
#include "case.h"

static void shrink(size_t from, size_t to, int rounds) {
    size_t count = 32 * MIB / to;
    if (count > 128 * MIB / from) count = 128 * MIB / from;
    double base = anonymous_mib();
    for (size_t i = 0; i < count; i++) {
        void *block = NULL;
        for (int round = 0; round < rounds; round++)
            block = resized(memset(resized(block, from), FILL, from), to);
        REQUIRE(holds_only(block, FILL, to));
    }
    double held = anonymous_mib() - base, allowed = 1.25 * mib(count * to) + mib(from) + 3;
    if (held >= allowed) printf("%zu to %zu bytes: %.0f MiB held\n", from, to, held);
    REQUIRE(held < allowed);
}

static void to_just_over_half(size_t size) { shrink(size, size * 55 / 100, 1); }
static void to_two_thirds(size_t size) { shrink(size, size * 2 / 3, 1); }
static void to_a_tenth(size_t size) { shrink(size, size / 10, 1); }
static void after_going_back_and_forth(size_t size) { shrink(size, size / 10, 5); }

int main(void) {
    const size_t sizes[] = {KIB, 4 * KIB, 8 * KIB, 32 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB};
    CHECK_EACH(to_just_over_half, sizes);
    CHECK_EACH(to_two_thirds, sizes);
    CHECK_EACH(to_a_tenth, sizes);
    CHECK_EACH(after_going_back_and_forth, sizes);
    return verdict();
}
