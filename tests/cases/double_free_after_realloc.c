/* A block that realloc has released, by moving it or for a size of zero, cannot be freed again. */
#include "misuse.h"

static void after_a_move(size_t size) {
    warm_up(size);
    void *volatile block = victim(size), *other = victim(size);
    for (size_t larger = 4 * size + 100; resized(block, larger) == block; larger *= 2)
        REQUIRE(malloc(larger)); /* stands in the way */
    free(other);
    free(block);
}

static void after_size_zero(size_t size) {
    warm_up(size);
    void *volatile block = victim(size), *other = victim(size);
    free(realloc(block, 0));
    free(other);
    free(block);
}

int main(void) {
    CHECK_STOPS(after_a_move, 0, SIZE_MAX);
    CHECK_STOPS(after_size_zero, 0, SIZE_MAX);
    return verdict();
}
