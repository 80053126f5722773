/* Every byte that malloc_usable_size reports belongs to the caller, and realloc keeps them all.
   calloc clears blocks that were used before, whatever their size and history. */
#include "case.h"

int main(void) {
    enum { SLOTS = 128 };
    static void *blocks[SLOTS];
    unsigned seed = 1;
    for (int step = 0; step < 10000; step++) {
        int slot = (int)(next_random(&seed) % SLOTS), mark = slot + 1;
        size_t scale = (size_t)16 << next_random(&seed) % (step % 50 ? 14 : 21);
        size_t size = 1 + next_random(&seed) % scale, had = malloc_usable_size(blocks[slot]);
        REQUIRE(!had || holds_only(blocks[slot], mark, had));
        if (had && step % 2) {
            blocks[slot] = resized(blocks[slot], size);
            REQUIRE(holds_only(blocks[slot], mark, had < size ? had : size));
        } else {
            free(blocks[slot]);
            blocks[slot] = calloc(size, 1);
            REQUIRE(blocks[slot] && holds_only(blocks[slot], 0, size));
        }
        size_t usable = malloc_usable_size(blocks[slot]);
        REQUIRE(usable >= size);
        memset(blocks[slot], mark, usable);
        if (step % 1000 == 0) malloc_trim(0);
    }
    puts("contents intact");
    return 0;
}
