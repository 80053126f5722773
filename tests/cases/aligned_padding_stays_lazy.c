/* The padding between blocks with a large alignment is not made resident. Each costs the pages that
   it fills, and two more for a header or a record. */
#include "case.h"

static void fill_aligned(size_t alignment, size_t size) {
    size_t count = 128 * MIB / alignment;
    double base = anonymous_mib();
    for (size_t i = 0; i < count; i++) {
        void *block = NULL;
        REQUIRE(posix_memalign(&block, alignment, size) == 0);
        memset(block, FILL, size);
    }
    double added = anonymous_mib() - base;
    printf("%zu bytes at %zu KiB: %.0f MiB added\n", size, alignment / KIB, added);
    REQUIRE(added < 6 + mib(count * (size + 2 * os_page())));
}

static void tiny(size_t alignment) { fill_aligned(alignment, 48); }
static void half(size_t alignment) { fill_aligned(alignment, alignment / 2); }
static void a_little_more(size_t alignment) { fill_aligned(alignment, alignment + alignment / 8); }

int main(void) {
    const size_t alignments[] = {32 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB};
    CHECK_EACH(tiny, alignments);
    CHECK_EACH(half, alignments);
    CHECK_EACH(a_little_more, alignments);
    return verdict();
}
