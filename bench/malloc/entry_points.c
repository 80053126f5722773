/* Workloads for calloc and for aligned allocation. Each also checks what the call promises. */
#include "workloads.h"

#include <malloc.h>

/* Replaces random tables by zeroed ones, and increments a byte in each `stride` of them. */
static uint64_t replace_zeroed(size_t slots, size_t steps, size_t least, size_t doublings,
                               size_t stride) {
    unsigned char **held = must(calloc(slots, sizeof *held));
    uint64_t state = 1, sum = 0;
    for (size_t step = 0; step < steps; step++) {
        unsigned char **slot = &held[below(&state, slots)];
        size_t size = spread_size(&state, least, doublings);
        free(*slot);
        unsigned char *table = *slot = must(calloc(size, 1));
        for (size_t at = 0; at < size; at += stride) sum += ++table[at];
    }
    for (size_t i = 0; i < slots; i++) free(held[i]);
    free(held);
    return sum;
}

/* Small records, tables that are used all over, and huge tables that are hardly used. Clearing is
 * the cheap way to zero the second kind, and fresh pages are the cheap way for the third. */
uint64_t zeroed(void) {
    return replace_zeroed(4000, 2000000, 16, 6, 256) +
           replace_zeroed(32, 3000, 4 * KIB, 9, OS_PAGE) +
           replace_zeroed(4, 12, 8 * MIB, 3, 4 * MIB);
}

/* Mostly blocks for vector code and cache lines, some for direct I/O, and a few beyond a page. */
uint64_t aligned(void) {
    enum { SLOTS = 8000, STEPS = 4000000 };
    static uint64_t *held[SLOTS];
    uint64_t state = 1, sum = 0;
    for (size_t step = 0; step < STEPS; step++) {
        uint64_t **slot = &held[below(&state, SLOTS)];
        size_t alignment = (size_t)32 << below(&state, 4), size = small_size(&state);
        if (step % 16 == 0) {
            alignment = step % 512 ? OS_PAGE : 64 * KIB;
            size = spread_size(&state, 512, 5);
        }
        if (*slot) sum += **slot;
        free(*slot);
        void *block = NULL;
        if (step % 3)
            block = aligned_alloc(alignment, (size + alignment - 1) & -alignment);
        else if (posix_memalign(&block, alignment, size))
            block = NULL;
        if ((uintptr_t)must(block) & (alignment - 1)) fail("a block is not aligned");
        *(*slot = block) = step;
    }
    return sum;
}

/* A service that trims after each small request. */
uint64_t trims(void) {
    char *held[20];
    uint64_t sum = 0;
    for (int request = 0; request < 20000; request++) {
        for (size_t i = 0; i < COUNT_OF(held); i++) held[i] = filled(16 + i * 40);
        for (size_t i = 0; i < COUNT_OF(held); i++) {
            sum += (uint64_t)held[i][0];
            free(held[i]);
        }
        malloc_trim(0);
    }
    return sum;
}
