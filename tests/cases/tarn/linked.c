/* Linked into the program, Tarn serves malloc and the C library's own allocations: they and the
   tarn_ functions share one heap. */
#include "../case.h"

#include <tarn/tarn.h>

int main(void) {
    void *blocks[] = {malloc(100), strdup("text"), realpath("/", NULL), pvalloc(100), malloc(MIB)};
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        CHECK(tarn_usable_size(blocks[i]) >= 2);
        CHECK(tarn_usable_size(blocks[i]) == malloc_usable_size(blocks[i]));
        tarn_free(blocks[i]);
    }
    free(resized(tarn_malloc(100), 5000));
    return verdict();
}
