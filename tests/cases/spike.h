/* Heaps that have shrunk, for the cases about giving memory back. */
#ifndef TARN_TESTS_SPIKE_H
#define TARN_TESTS_SPIKE_H

#include "case.h"

static void *spike[256 * 1024];

/* The resident MiB before a spike, with the list of its blocks already counted. */
static inline double rss_before_spike(void) {
    memset(spike, 0, sizeof spike);
    return rss_mib();
}

/* Allocates 256 MiB of small blocks and frees them. Returns one late block that stays alive. */
static inline void *freed_spike(double *base) {
    unsigned seed = 1;
    *base = rss_before_spike();
    for (size_t i = 0; i < COUNT_OF(spike); i++) spike[i] = filled(256 + next_random(&seed) % 1536);
    void *pin = filled(3000);
    for (size_t i = 0; i < COUNT_OF(spike); i++) free(spike[i]);
    return pin;
}

static inline void skip_unless_may_lock(size_t bytes) {
    void *probe = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mlock2(probe, bytes, MLOCK_ONFAULT)) skip("not permitted to lock enough memory");
    munmap(probe, bytes);
}

#endif
