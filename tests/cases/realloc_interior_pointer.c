/* Resizing a pointer into the middle of a block stops the program. Otherwise the caller would go on
   with memory that overlaps a live block. */
#include "case.h"

static void resize_inside(size_t size) { _exit(!realloc((char *)filled(size) + 16, size - 16)); }

int main(void) {
    int missed =
        !WIFSIGNALED(status_of(resize_inside, 64)) + !WIFSIGNALED(status_of(resize_inside, 2000));
    printf("%d of 2 went unnoticed\n", missed);
    return missed > 0;
}
