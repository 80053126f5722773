#include "os/peek.h"

#include <windows.h>

int os_peeker_open(struct os_peeker *peeker) {
    (void)peeker;
    return 0;
}

void os_peeker_close(struct os_peeker *peeker) { (void)peeker; }

bool os_peek(struct os_peeker *peeker, void *to, const void *from, size_t size) {
    (void)peeker;
    return ReadProcessMemory(GetCurrentProcess(), from, to, size, NULL);
}
