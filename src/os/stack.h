/* The calling thread's call stack. */
#ifndef TARN_OS_STACK_H
#define TARN_OS_STACK_H

#include "base/compiler.h"

/* Stores up to `most` return addresses, innermost first, and returns how many. Tarn's own frames
 * are left out if it is a shared library; in a static link the first few are Tarn's. The stack ends
 * at a signal handler, and at code without unwind tables.
 *
 * The caller holds no lock. This allocates nothing and leaves errno alone. */
size_t os_stack_capture(void **frames, size_t most);

/* The same for the code that a signal interrupted, given the handler's third argument. */
size_t os_stack_capture_interrupted(const void *context, void **frames, size_t most);

/* Captures that many frames and returns what `number_of` makes of them, or made of the same frames
 * before, which is several times faster. A process has one such function. 0 is not remembered.
 * `frame` is the caller's __builtin_frame_address(0), where the capture may start. */
enum { STACK_NUMBERED_DEPTH = 16 };
typedef uint32_t os_stack_numberer(void *const *frames, size_t depth);
uint32_t os_stack_number(const void *frame, os_stack_numberer *number_of);

static inline uint64_t stack_hash_add(uint64_t hash, uint64_t word) {
    return ((hash << 23 | hash >> 41) ^ word) * UINT64_C(0x9e3779b97f4a7c15);
}

/* Every bit of it is well mixed. */
static inline uint64_t stack_hash(void *const *frames, size_t depth) {
    uint64_t hash = depth;
    for (size_t i = 0; i < depth; i++) hash = stack_hash_add(hash, (uintptr_t)frames[i]);
    return hash ^ hash >> 32;
}

#endif
