/* A task whose few survivors have a call site of their own, but the size of the blocks that go. */
#ifndef TARN_TESTS_SITES_H
#define TARN_TESTS_SITES_H

#include "../case.h"

enum { TASK_MIB = 128, SURVIVAL = 50 };

static const size_t site_sizes[] = {32, 200, 600, 2000};

static inline void *linked(void *list, void *block, size_t size) {
    REQUIRE(block);
    memset(block, FILL, size);
    *(void **)block = list;
    return block;
}

/* Defines a task of `bytes` that has the expression `allocate`, of `size`, at two call sites. */
#define DEFINE_TASK(name, allocate, release)                                                       \
    static void name##_task(size_t size, size_t bytes) {                                           \
        void *dropped = NULL, *kept = NULL;                                                        \
        for (size_t i = 0; i < bytes / size; i++) {                                                \
            dropped = linked(dropped, allocate, size);                                             \
            if (i % SURVIVAL == 0) kept = linked(kept, allocate, size);                            \
        }                                                                                          \
        for (void *next; dropped; dropped = next) next = *(void **)dropped, release(dropped);      \
    }

/* Defines a check that such a task leaves under a quarter of its memory, with no trim. */
#define DEFINE_CHECK(name, allocate, release)                                                      \
    DEFINE_TASK(name, allocate, release)                                                           \
    static void name(size_t size) {                                                                \
        double base = anonymous_mib();                                                             \
        name##_task(size, TASK_MIB *MIB);                                                          \
        require_little_held(base, size);                                                           \
    }

static inline void require_little_held(double base, size_t size) {
    double held = anonymous_mib() - base;
    printf("blocks of %zu bytes: %.0f MiB held\n", size, held);
    REQUIRE(held < TASK_MIB / 4.0);
}

#endif
