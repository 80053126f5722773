/* Walks buffers of one size in step, as a matrix product or a merge does. Blocks that lie a power
 * of two apart compete for the same sets of the processor's cache. */
#ifndef TARN_BENCH_IN_STEP_H
#define TARN_BENCH_IN_STEP_H

#include "support.h"

enum { MOST_BUFFERS = 256 };

typedef struct {
    uint64_t *starts[MOST_BUFFERS];
    size_t count, words;
} buffer_set;

static inline buffer_set equal_buffers(size_t count, size_t size) {
    buffer_set set = {.count = count, .words = size / sizeof(uint64_t)};
    for (size_t i = 0; i < count; i++) set.starts[i] = filled(size);
    return set;
}

/* Makes as many whole passes as fit in `steps`. */
static inline uint64_t walk_in_step(buffer_set set, size_t steps) {
    const size_t count = set.count, words = set.words;
    uint64_t sum = 0;
    for (size_t pass = 0; pass < steps / count / words; pass++)
        for (size_t j = 0; j < words; j++)
            for (size_t i = 0; i < count; i++) sum += set.starts[i][j]++;
    return sum;
}

#endif
