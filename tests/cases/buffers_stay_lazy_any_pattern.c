/* Buffers stay small in memory wherever their few writes fall, when the same code fills others in
   between, and as realloc moves them. */
#include "case.h"

#define TOTAL (128 * MIB)

__attribute__((noinline)) static char *allocate(size_t size) {
    char *block = malloc(size);
    REQUIRE(block);
    return block;
}

/* `base` is the anonymous memory before, and what has been filled since. */
static void require_lazy(double base, size_t size) {
    double added = anonymous_mib() - base;
    if (added >= mib(TOTAL) * 5 / 8)
        printf("buffers of %zu KiB added %.0f MiB\n", size / KIB, added);
    REQUIRE(added < mib(TOTAL) * 5 / 8);
}

static void in_the_middle(size_t size) {
    double base = anonymous_mib();
    for (size_t i = 0; i < TOTAL / size; i++)
        memset(allocate(size) + size / 2 - 4 * KIB, FILL, 8 * KIB);
    require_lazy(base, size);
}

static void at_a_stride(size_t size) {
    double base = anonymous_mib();
    for (size_t i = 0; i < TOTAL / size; i++) {
        char *block = allocate(size);
        for (size_t at = 0; at < size; at += 64 * KIB) block[at] = FILL;
    }
    require_lazy(base, size);
}

static void in_turns_with_dense_ones(size_t size) {
    double base = anonymous_mib();
    for (size_t i = 0; i < 2 * TOTAL / size; i++) memset(allocate(size), FILL, i % 2 ? 64 : size);
    require_lazy(base + mib(TOTAL), size);
}

static void moved(size_t size) {
    double base = anonymous_mib();
    for (size_t i = 0; i < TOTAL / size; i++)
        resized(memset(allocate(size * 3 / 4), FILL, 64), size);
    require_lazy(base, size);
}

int main(void) {
    const size_t sizes[] = {32 * KIB, 64 * KIB, 128 * KIB, 256 * KIB, MIB, 2 * MIB, 8 * MIB};
    const size_t moved_sizes[] = {32 * KIB, 64 * KIB, MIB};
    if (os_page() > 4 * KIB) skip("the writes would touch most pages");
    CHECK_EACH(in_the_middle, sizes);
    CHECK_EACH(at_a_stride, sizes);
    CHECK_EACH(in_turns_with_dense_ones, sizes);
    CHECK_EACH(moved, moved_sizes);
    return verdict();
}
