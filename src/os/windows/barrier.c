#include "os/barrier.h"

#include <windows.h>

bool os_barrier_available;

void os_barrier_start(void) { os_barrier_available = true; }

void os_barrier(void) { FlushProcessWriteBuffers(); }
