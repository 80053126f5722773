/* mingw-w64's gcc has no sanitizers, and Valgrind does not run on Windows. */
#include "os/checker.h"

bool os_checker_present(void) { return false; }
bool os_checker_is_blind(void) { return false; }

void *os_checker_allocate(size_t size, size_t alignment, bool owned) {
    (void)size, (void)alignment, (void)owned;
    return NULL;
}

void os_checker_free(void *block) { (void)block; }
void os_checker_ignore_races(const void *start, size_t size) { (void)start, (void)size; }
void os_checker_note_free(void *object) { (void)object; }
void os_checker_note_reuse(void *object) { (void)object; }

bool os_checker_unmap(void *start, size_t size) {
    (void)start, (void)size;
    return false;
}
