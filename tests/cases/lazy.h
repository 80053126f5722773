/* Buffers that are hardly used, and so must cost little more than the pages that were touched. */
#ifndef TARN_TESTS_LAZY_H
#define TARN_TESTS_LAZY_H

#include "case.h"

static const size_t lazy_sizes[] = {16 * KIB,  24 * KIB, 40 * KIB, 64 * KIB,      100 * KIB,
                                    512 * KIB, MIB,      2 * MIB,  3 * MIB + 100, 8 * MIB};

/* Takes 128 MiB of buffers and writes to the start of each. A buffer may cost that page and one and
 * a half more, for a header or a record. `make` may also fill `extra` bytes of other blocks. */
static inline void require_lazy(void *(*make)(size_t), size_t size, size_t extra) {
    size_t count = 128 * MIB / size;
    double base = anonymous_mib();
    for (size_t i = 0; i < count; i++) {
        void *buffer = make(size);
        REQUIRE(buffer);
        memset(buffer, FILL, 64);
    }
    double added = anonymous_mib() - base;
    double allowed = 6 + mib(count * (os_page() * 5 / 2 + extra * 5 / 4));
    if (added >= allowed) printf("buffers of %zu KiB added %.0f MiB\n", size / KIB, added);
    REQUIRE(added < allowed);
}

#endif
