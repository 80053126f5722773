/* Buffers that grow in turns stand in each other's way. Growing three to 256 MiB by 4 KiB at a time
   moves each under 100 times, keeps their contents, and leaves few mappings. */
#include "case.h"

#define STEP (4 * KIB)
#define FINAL (256 * MIB)

int main(void) {
    size_t *buffers[3] = {0}, moves = 0;
    int mappings = mapping_count();
    for (size_t size = STEP; size <= FINAL; size += STEP)
        for (size_t i = 0; i < COUNT_OF(buffers); i++) {
            uintptr_t before = (uintptr_t)buffers[i];
            buffers[i] = resized(buffers[i], size);
            moves += (uintptr_t)buffers[i] != before;
            if (size % MIB == 0) buffers[i][size / sizeof size - 1] = size + i;
        }
    for (size_t size = MIB; size <= FINAL; size += MIB)
        for (size_t i = 0; i < COUNT_OF(buffers); i++)
            REQUIRE(buffers[i][size / sizeof size - 1] == size + i);
    mappings = mapping_count() - mappings;
    printf("%zu moves, %d more mappings\n", moves, mappings);
    return moves >= 100 * COUNT_OF(buffers) || mappings >= 100;
}
