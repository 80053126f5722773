/* Contents that show a byte lost, shifted or left over. */
#ifndef TARN_TESTS_EXTENDED_PATTERN_H
#define TARN_TESTS_EXTENDED_PATTERN_H

#include "support/test.h"

#include <string.h>

static inline void fill(void *block, size_t size, size_t salt) {
    for (size_t i = 0; i < size; i++) ((uint8_t *)block)[i] = (uint8_t)((i + salt) % 251 + 1);
}

static inline bool is_filled(const void *block, size_t size, size_t salt) {
    for (size_t i = 0; i < size; i++)
        if (((const uint8_t *)block)[i] != (i + salt) % 251 + 1) return false;
    return true;
}

static inline bool is_zero(const void *block, size_t from, size_t to) {
    const char *start = (const char *)block + from;
    return from >= to || (!*start && !memcmp(start, start + 1, to - from - 1));
}

/* From 1 byte to 128 KiB, with as many small ones as large. */
static inline size_t random_size(uint64_t *seed) {
    return 1 + random_below(seed, (size_t)16 << random_below(seed, 14));
}

#endif
