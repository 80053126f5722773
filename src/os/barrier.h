/* A memory barrier that one thread runs on behalf of all, so that the others need none. */
#ifndef TARN_OS_BARRIER_H
#define TARN_OS_BARRIER_H

#include "base/compiler.h"

/* Whether os_barrier may be called. */
bool os_barrier_available(void);

/* Returns when every thread of the process has passed a full barrier. That takes microseconds, and
 * the first time it may take milliseconds. */
void os_barrier(void);

#endif
