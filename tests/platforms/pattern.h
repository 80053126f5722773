/* Contents that show when a block was purged, moved wrongly or handed out twice. */
#ifndef TARN_TESTS_PATTERN_H
#define TARN_TESTS_PATTERN_H

#include "support/test.h"

#include <string.h>

static inline void *fill(void *block, size_t size, size_t seed) {
    assert_non_null(block);
    return memset(block, (int)(seed % 255 + 1), size);
}

static inline bool holds_only(const void *block, size_t size, size_t value) {
    const unsigned char *bytes = (const unsigned char *)block;
    for (size_t i = 0; i < size; i += i < 64 ? 1 : 509)
        if (bytes[i] != value) return false;
    return !size || bytes[size - 1] == value;
}

#define assert_filled(block, size, seed) assert_true(holds_only(block, size, (seed) % 255 + 1))
#define assert_zeroed(block, size) assert_true((block) && holds_only(block, size, 0))
#define assert_aligned(block, alignment) assert_int_equal((uintptr_t)(block) % (alignment), 0)

#endif
