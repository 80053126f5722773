/* A program may give advice on part of a huge block, which splits its mapping so that mremap
   refuses it. realloc still grows the block, with its contents. */
#include "case.h"

int main(void) {
    for (size_t size = 4 * MIB; size <= 64 * MIB; size *= 4) {
        char *block = filled(size);
        uintptr_t middle = ((uintptr_t)block + size / 2) / os_page() * os_page();
        REQUIRE(madvise((void *)middle, os_page(), MADV_DONTDUMP) == 0);
        block = resized(block, 3 * size);
        CHECK(holds_only(block, FILL, size));
        block[3 * size - 1] = FILL;
        free(block);
    }
    return verdict();
}
