/* What is known of the threads that os_pause_threads holds. */
#ifndef TARN_OS_LINUX_PAUSE_H
#define TARN_OS_LINUX_PAUSE_H

#include "base/compiler.h"

/* Where the stack of a thread is in use from, if that is in this range. Otherwise 0. */
uintptr_t paused_stack_in(uintptr_t start, uintptr_t end);

/* Whether it is certain that no thread has its record in this range. */
bool no_thread_lives_in(uintptr_t start, uintptr_t end);

bool first_thread_has_ended(void);

#endif
