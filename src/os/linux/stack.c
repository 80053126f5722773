#include "os/stack.h"

#include <errno.h>
#include <execinfo.h>

size_t os_stack_capture(void **frames, size_t most) {
    static THREAD_LOCAL bool capturing;
    if (capturing) return 0;
    capturing = true;
    int saved = errno, count = backtrace(frames, (int)most);
    errno = saved;
    capturing = false;
    return (size_t)count;
}
