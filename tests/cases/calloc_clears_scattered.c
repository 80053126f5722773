/* calloc clears a large block whose last user wrote only here and there: single bytes, at the edges
   of OS pages too, and stretches of any length. */
#include "case.h"

int main(void) {
    unsigned seed = 1;
    for (size_t size = 100 * KIB; size < 4 * MIB; size += size / 2)
        for (int round = 0; round < 60; round++) {
            char *block = calloc(1, size);
            REQUIRE(block && holds_only(block, 0, size));
            for (int marks = round % 5; marks--;) {
                size_t at = next_random(&seed) % size;
                if (round % 3 == 1) at -= at % os_page();
                if (round % 3 == 2) at |= os_page() - 1;
                size_t length = round % 4 ? 1 : next_random(&seed) % (size / 4);
                if (at + length <= size) memset(block + at, FILL, length);
            }
            block[size - 1] = (char)(round % 2);
            free(block);
        }
    printf("all clear\n");
    return 0;
}
