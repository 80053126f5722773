/* Resizing a pointer into a block stops the program at every size, wherever it points and whether
   the block would shrink, stay or grow. */
#include "misuse.h"

static void resize_at(size_t size, size_t offset, size_t new_size) {
    _exit(!realloc((char *)victim(size) + offset, new_size));
}

static void near_the_start(size_t size) { resize_at(size, 16, size - 16); }
static void unaligned(size_t size) { resize_at(size, 1, size); }
static void shrinking(size_t size) { resize_at(size, 32, 8); }
static void to_nothing(size_t size) { warm_up(size), resize_at(size, 16, 0); }
static void growing(size_t size) { resize_at(size, 32, 2 * size); }
static void a_page_in(size_t size) { resize_at(size, 4 * KIB, size - 4 * KIB); }
static void many_pages_in(size_t size) { resize_at(size, 32 * KIB, size); }

int main(void) {
    CHECK_STOPS(near_the_start, 48, SIZE_MAX);
    CHECK_STOPS(unaligned, 48, SIZE_MAX);
    CHECK_STOPS(shrinking, 48, SIZE_MAX);
    CHECK_STOPS(to_nothing, 48, SIZE_MAX);
    CHECK_STOPS(growing, 48, SIZE_MAX);
    CHECK_STOPS(a_page_in, 20 * KIB, SIZE_MAX);
    CHECK_STOPS(many_pages_in, 60 * KIB, SIZE_MAX);
    return verdict();
}
