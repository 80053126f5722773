#include "os/barrier.h"

#include <windows.h>

bool os_barrier_available(void) { return true; }

void os_barrier(void) { FlushProcessWriteBuffers(); }
