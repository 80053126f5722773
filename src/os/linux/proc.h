/* Small files of /proc. */
#ifndef TARN_OS_LINUX_PROC_H
#define TARN_OS_LINUX_PROC_H

#include "os/linux/syscall.h"

#include <fcntl.h>

/* Reads what fits before a final zero, and returns its length. */
static inline size_t read_text(const char *path, char *buffer, size_t size) {
    long file = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC), length = 0;
    if (file >= 0) {
        length = system_call(SYS_read, file, buffer, size - 1);
        system_call(SYS_close, file);
    }
    if (length < 0) length = 0;
    buffer[length] = 0;
    return (size_t)length;
}

#endif
