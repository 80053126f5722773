/* Running out of memory under a resource limit. */
#ifndef TARN_TESTS_EXHAUST_H
#define TARN_TESTS_EXHAUST_H

#include "case.h"

/* Allocates until malloc fails, which must be with ENOMEM, then frees all. Returns the MiB got. */
static inline size_t exhaust(size_t size) {
    void **list = NULL, **block;
    size_t count = 0;
    for (errno = 0; (block = malloc(size)); errno = 0, count++) *block = list, list = block;
    int error = errno;
    for (; list; list = block) block = *list, free(list);
    REQUIRE(error == ENOMEM);
    return count * size / MIB;
}

/* The exit status for: `small_mib` of small blocks can be had, and then one block of `big_mib`. */
static inline int exhaust_and_recover(size_t small_mib, size_t big_mib) {
    size_t got = exhaust(KIB);
    void *big = malloc(big_mib * MIB);
    bool refused = big == NULL;
    free(big);
    printf("%zu MiB small, big %s\n", got, refused ? "refused" : "ok");
    return got < small_mib || refused;
}

#endif
