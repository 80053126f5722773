/* The sanitizers and Valgrind's Memcheck, found at run time. */
#ifndef TARN_OS_CHECKER_H
#define TARN_OS_CHECKER_H

#include "base/compiler.h"

/* Whether one of them serves malloc. May not be called from inside malloc. */
bool os_checker_present(void);

/* Whether that is a sanitizer which Tarn was not built with. It cannot see Tarn's locks, nor look
 * for pointers in Tarn's mappings. May be called at any time. */
bool os_checker_is_blind(void);

/* A block of the checker's malloc, or NULL. One that has an owner is never called a leak. */
void *os_checker_allocate(size_t size, size_t alignment, bool owned);
void os_checker_free(void *block);

/* For a blind ThreadSanitizer: the range is under Tarn's locks, for the rest of the process. */
void os_checker_ignore_races(const void *start, size_t size);

/* For the same: what came before the free of this object comes before its next use. */
void os_checker_note_free(void *object);
void os_checker_note_reuse(void *object);

/* Unmaps the range through ThreadSanitizer, so that it forgets who wrote there before another
 * thread is given the address. False without one, or if the range is still mapped. */
bool os_checker_unmap(void *start, size_t size);

#endif
