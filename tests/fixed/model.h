/* Workloads that need no C library, so that a microcontroller runs the same ones as the host. */
#ifndef TARN_TESTS_FIXED_MODEL_H
#define TARN_TESTS_FIXED_MODEL_H

#include <tarn/fixed.h>

#include <stdint.h>

/* Runs random calls on a heap in `memory`, cut into `buffers` unequal parts, and compares it with a
 * model after each one. Returns 0, or the line in model.c of the first claim that was false. */
int model_run(unsigned char *memory, size_t size, unsigned buffers, bool guards, uint32_t seed,
              unsigned steps);

/* Drives alloc and free down their longest paths, then through `steps` random calls on a heap in
 * fragments. Whoever counts instructions does so from outside. Returns whether the heap is sound.
 */
bool paths_run(unsigned char *memory, size_t size, unsigned steps);

/* Xorshift, and a remainder taken by multiplying: the smallest processors cannot divide. */
static inline size_t pick_below(uint32_t *seed, size_t bound) {
    *seed ^= *seed << 13;
    *seed ^= *seed >> 17;
    *seed ^= *seed << 5;
    return (size_t)((uint64_t)*seed * bound >> 32);
}

/* Small and large sizes are equally likely. */
static inline size_t pick_size(uint32_t *seed, size_t most) {
    return pick_below(seed, (most >> pick_below(seed, 8)) + 1);
}

#endif
