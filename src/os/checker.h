/* AddressSanitizer and Valgrind's Memcheck, found at run time. */
#ifndef TARN_OS_CHECKER_H
#define TARN_OS_CHECKER_H

#include "base/compiler.h"

/* Whether one of them serves malloc. May not be called from inside malloc. */
bool os_checker_present(void);

/* A block of the checker's malloc that it will not call a leak, or NULL. */
void *os_checker_allocate(size_t size, size_t alignment);
void os_checker_free(void *block);

#endif
