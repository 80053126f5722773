/* Buffers of 16 KiB to 8 MiB that are hardly used stay small in memory, from each entry point. */
#include "lazy.h"

static void *page_aligned(size_t size) { return memalign(4 * KIB, size); }
static void *line_aligned(size_t size) { return aligned_alloc(64, size); }

static void *well_aligned(size_t size) {
    void *block;
    return posix_memalign(&block, 64 * KIB, size) ? NULL : block;
}

static void *grown(size_t size) { return realloc(malloc(100), size); }
static void *zeroed(size_t size) { return calloc(1, size); }

static void by_malloc(size_t size) { require_lazy(malloc, size, 0); }
static void by_calloc(size_t size) { require_lazy(zeroed, size, 0); }
static void by_memalign(size_t size) { require_lazy(page_aligned, size, 0); }
static void by_aligned_alloc(size_t size) { require_lazy(line_aligned, size, 0); }
static void by_posix_memalign(size_t size) { require_lazy(well_aligned, size, os_page()); }
static void by_realloc(size_t size) { require_lazy(grown, size, 0); }

int main(void) {
    const size_t large_sizes[] = {256 * KIB, MIB, 2 * MIB, 8 * MIB};
    CHECK_EACH(by_malloc, lazy_sizes);
    CHECK_EACH(by_calloc, large_sizes);
    CHECK_EACH(by_memalign, lazy_sizes);
    CHECK_EACH(by_aligned_alloc, lazy_sizes);
    CHECK_EACH(by_posix_memalign, large_sizes);
    CHECK_EACH(by_realloc, lazy_sizes);
    return verdict();
}
