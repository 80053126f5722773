/* A look at the profiler's samples. */
#ifndef TARN_TESTS_SAMPLED_H
#define TARN_TESTS_SAMPLED_H

#include "profile/samples.h"

#undef KIB
#undef MIB
#undef COUNT_OF
#include "support/test.h"

#include <tarn/tarn.h>

static inline double weight_of(const void *block) {
    struct sample *sample =
        (struct sample *)table_find(&samples.blocks, (uint32_t)(uintptr_t)block);
    assert_int_equal(sample != NULL, is_marked(block));
    return sample ? sample->weight : 0;
}

static inline void assert_no_samples(void) {
    assert_int_equal(samples.blocks.count, 0);
    assert_int_equal(samples.sites.count, 0);
    assert_int_equal(samples.bytes, 0);
}

#endif
