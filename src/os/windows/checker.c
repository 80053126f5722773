/* mingw-w64's gcc has no AddressSanitizer, and Valgrind does not run on Windows. */
#include "os/checker.h"

bool os_checker_present(void) { return false; }

void *os_checker_allocate(size_t size, size_t alignment) {
    (void)size, (void)alignment;
    return NULL;
}

void os_checker_free(void *block) { (void)block; }
