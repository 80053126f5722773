/* Resizing a freed block stops the program, also where the new size would fit in place. So does a
   second free after a trim. */
#include "../misuse.h"

static void *freed_block(size_t size) {
    warm_up(size);
    void *volatile block = victim(size), *other = victim(size);
    free(block);
    free(other);
    return block;
}

static void to_the_same_size(size_t size) { _exit(!realloc(freed_block(size), size)); }
static void to_a_smaller_size(size_t size) { _exit(!realloc(freed_block(size), size / 4)); }
static void to_a_larger_size(size_t size) { _exit(!realloc(freed_block(size), size * 3)); }
static void to_size_zero(size_t size) { _exit(!realloc(freed_block(size), 0)); }

static void free_after_a_trim(size_t size) {
    void *block = freed_block(size);
    malloc_trim(0);
    free(block);
}

int main(void) {
    CHECK_STOPS(to_the_same_size, 0, SIZE_MAX);
    CHECK_STOPS(to_a_smaller_size, 0, SIZE_MAX);
    CHECK_STOPS(to_a_larger_size, 0, SIZE_MAX);
    CHECK_STOPS(to_size_zero, 0, SIZE_MAX);
    CHECK_STOPS(free_after_a_trim, 0, SIZE_MAX);
    return verdict();
}
