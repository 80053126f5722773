/* A memory barrier that one thread runs on behalf of all, so that the others need none. */
#ifndef TARN_OS_BARRIER_H
#define TARN_OS_BARRIER_H

#include "base/compiler.h"

/* Finds out whether os_barrier may be called. That is quick only while there is one thread. */
void os_barrier_start(void);
extern INTERNAL bool os_barrier_available;

/* Returns when every thread of the process has passed a full barrier. That takes microseconds. */
void os_barrier(void);

#endif
