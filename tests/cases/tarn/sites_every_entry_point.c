/* Survivors from a call site of their own hold little once the rest is dropped, whichever function
   allocated them. */
#include "sites.h"

DEFINE_CHECK(by_malloc, malloc(size), free)
DEFINE_CHECK(by_calloc, calloc(1, size), free)
DEFINE_CHECK(by_realloc_of_null, realloc(NULL, size), free)
DEFINE_CHECK(by_growing, realloc(malloc(8), size), free)
DEFINE_CHECK(by_aligned_alloc, aligned_alloc(64, size), free)

static void *aligned_block;
DEFINE_CHECK(by_posix_memalign, posix_memalign(&aligned_block, 32, size) ? NULL : aligned_block,
             free)

int main(void) {
    const size_t sizes[] = {64, 640};
    CHECK_EACH(by_malloc, site_sizes);
    CHECK_EACH(by_calloc, sizes);
    CHECK_EACH(by_realloc_of_null, sizes);
    CHECK_EACH(by_growing, sizes);
    CHECK_EACH(by_aligned_alloc, sizes);
    CHECK_EACH(by_posix_memalign, sizes);
    return verdict();
}
