/* Call stacks on Windows, from the unwind tables that every 64-bit function has. */
#include "os/stack.h"

#include "base/bits.h"

#include <windows.h>

size_t os_stack_capture(void **frames, size_t most) {
    return RtlCaptureStackBackTrace(1, (DWORD)min_size(most, USHRT_MAX), frames, NULL);
}
