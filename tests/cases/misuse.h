/* Misuse that must stop the program at the faulty call. */
#ifndef TARN_TESTS_MISUSE_H
#define TARN_TESTS_MISUSE_H

#include "case.h"

static const size_t misused_sizes[] = {8,        48,        200,     1000,     3000,    20 * KIB,
                                       60 * KIB, 300 * KIB, 3 * MIB, 20 * MIB, 40 * MIB};

/* `misuse` ends with the faulty call, so a child that exits has got past it. */
#define CHECK_STOPS(misuse, least, most) check_stops(misuse, least, most, #misuse)

static inline void check_stops(void (*misuse)(size_t), size_t least, size_t most,
                               const char *name) {
    for (size_t i = 0; i < COUNT_OF(misused_sizes); i++) {
        size_t size = misused_sizes[i];
        if (size < least || size > most) continue;
        checks++;
        if (WIFSIGNALED(status_of(misuse, size))) continue;
        failures++;
        printf("%s went unnoticed at %zu bytes\n", name, size);
    }
}

/* Gives the caches for this size their full capacity. */
static inline void warm_up(size_t size) {
    void *blocks[8];
    for (int round = 0; round < (size < 64 * KIB ? 2000 : 4); round++) {
        for (size_t i = 0; i < COUNT_OF(blocks); i++) blocks[i] = malloc(size);
        for (size_t i = 0; i < COUNT_OF(blocks); i++) free(blocks[i]);
    }
}

/* A block with a live neighbour, as most have. The compiler cannot see where it came from. */
static inline void *victim(size_t size) {
    void *volatile block = malloc(size);
    REQUIRE(block && malloc(size));
    memset(block, FILL, size < 64 * KIB ? size : 64 * KIB);
    return block;
}

#endif
