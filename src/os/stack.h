/* The calling thread's call stack. */
#ifndef TARN_OS_STACK_H
#define TARN_OS_STACK_H

#include "os/compiler.h"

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

#endif
