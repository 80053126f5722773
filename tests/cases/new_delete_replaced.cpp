/* When a program replaces only plain delete, every unaligned delete forwards to it, and what the
   default new made can be given to free. */
#include "replaced.h"

void operator delete(void *block) noexcept {
    deletes++;
    free(block);
}

int main() { return expect_calls(0, 6); }
