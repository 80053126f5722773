/* Reading memory that may be unmapped or closed, without a fault. Nothing here allocates. */
#ifndef TARN_OS_PEEK_H
#define TARN_OS_PEEK_H

#include "base/compiler.h"

struct os_peeker {
    int ends[2];
};

/* Returns 0 or an error number. */
int os_peeker_open(struct os_peeker *peeker);
void os_peeker_close(struct os_peeker *peeker);

/* Copies the bytes, or returns false if any of them cannot be read. */
bool os_peek(struct os_peeker *peeker, void *to, const void *from, size_t size);

#endif
