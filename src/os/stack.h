/* The calling thread's call stack. */
#ifndef TARN_OS_STACK_H
#define TARN_OS_STACK_H

#include "os/compiler.h"

/* Stores up to `most` return addresses, innermost first, and returns how many. Tarn's own frames
 * are left out if it is a shared library; in a static link the first few are Tarn's.
 *
 * The caller holds no lock. This may allocate, and a capture within a capture stores nothing. It
 * leaves errno alone. */
size_t os_stack_capture(void **frames, size_t most);

#endif
