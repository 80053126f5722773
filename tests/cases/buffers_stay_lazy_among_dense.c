/* Hardly used buffers stay small in memory after other code has used blocks densely, and among
   small blocks. */
#include "lazy.h"

static void after_live_dense_buffers(size_t size) {
    for (size_t bytes = 0; bytes < 32 * MIB; bytes += size) filled(size);
    require_lazy(malloc, size, 0);
}

static void after_freed_dense_buffers(size_t size) {
    static void *blocks[2048];
    size_t count = 32 * MIB / size;
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < count; i++) blocks[i] = filled(size);
        for (size_t i = 0; i < count; i++) free(blocks[i]);
    }
    malloc_trim(0);
    require_lazy(malloc, size, 0);
}

enum { SMALL = 256, SMALL_EACH = 16 };

static void *with_small_blocks(size_t size) {
    for (int i = 0; i < SMALL_EACH; i++) filled(SMALL);
    return malloc(size);
}

static void among_small_blocks(size_t size) {
    for (size_t bytes = 0; bytes < 16 * MIB; bytes += SMALL) filled(SMALL);
    require_lazy(with_small_blocks, size, SMALL * SMALL_EACH);
}

static void in_turns_with_dense_buffers(size_t size) {
    size_t count = 256 * MIB / size;
    double base = anonymous_mib();
    for (size_t i = 0; i < count; i++) {
        filled(size);
        char *buffer = malloc(size);
        REQUIRE(buffer);
        buffer[0] = 1;
    }
    double extra = anonymous_mib() - base - mib(count * size);
    printf("buffers of %zu KiB in turns: %.0f MiB extra\n", size / KIB, extra);
    REQUIRE(extra < 16 + mib(count * 3 * os_page()));
}

int main(void) {
    CHECK_EACH(in_turns_with_dense_buffers, lazy_sizes);
    CHECK_EACH(after_live_dense_buffers, lazy_sizes);
    CHECK_EACH(after_freed_dense_buffers, lazy_sizes);
    CHECK_EACH(among_small_blocks, lazy_sizes);
    return verdict();
}
