/* The bytes pass through a pipe, so that the kernel reads them. process_vm_readv would save a copy,
 * but sandboxes forbid it and emulators lack it. */
#include "os/peek.h"

#include "os/linux/syscall.h"

#include <fcntl.h>

int os_peeker_open(struct os_peeker *peeker) {
    return (int)-system_call(SYS_pipe2, peeker->ends, O_CLOEXEC | O_NONBLOCK);
}

void os_peeker_close(struct os_peeker *peeker) {
    system_call(SYS_close, peeker->ends[0]);
    system_call(SYS_close, peeker->ends[1]);
}

bool os_peek(struct os_peeker *peeker, void *to, const void *from, size_t size) {
    for (size_t done = 0; done < size;) {
        long count = system_call(SYS_write, peeker->ends[1], (uintptr_t)from + done, size - done);
        if (count <= 0 || system_call(SYS_read, peeker->ends[0], (char *)to + done, count) != count)
            return false;
        done += (size_t)count;
    }
    return true;
}
