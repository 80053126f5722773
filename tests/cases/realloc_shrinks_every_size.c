/* Whatever the size of a buffer, what realloc cuts off can be used again: blocks that were shrunk
   cost under a quarter more than their bytes. */
#include "case.h"

static void shrink(size_t from, size_t to) {
    size_t count = 32 * MIB / to;
    if (count > 128 * MIB / from) count = 128 * MIB / from;
    double base = anonymous_mib();
    for (size_t i = 0; i < count; i++) REQUIRE(holds_only(resized(filled(from), to), FILL, to));
    double held = anonymous_mib() - base, allowed = 1.25 * mib(count * to) + mib(from) + 3;
    if (held >= allowed) printf("%zu to %zu bytes: %.0f MiB held\n", from, to, held);
    REQUIRE(held < allowed);
}

static void to_just_over_half(size_t size) { shrink(size, size * 55 / 100); }
static void to_two_thirds(size_t size) { shrink(size, size * 2 / 3); }
static void to_a_tenth(size_t size) { shrink(size, size / 10); }

int main(void) {
    const size_t sizes[] = {KIB, 4 * KIB, 8 * KIB, 32 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB};
    CHECK_EACH(to_just_over_half, sizes);
    CHECK_EACH(to_two_thirds, sizes);
    CHECK_EACH(to_a_tenth, sizes);
    return verdict();
}
