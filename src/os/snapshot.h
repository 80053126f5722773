/* What writing a snapshot needs of the system. These may allocate and change errno. */
#ifndef TARN_OS_SNAPSHOT_H
#define TARN_OS_SNAPSHOT_H

#include "os/module.h"

/* Since 1970. */
uint64_t os_wall_milliseconds(void);

/* Puts the current folder before a relative path, if there is room. */
void os_make_absolute(char path[OS_PATH_SIZE]);

/* Creates or replaces a regular file, whole or not at all. Returns 0 or an error number. Calls in
 * one process must not overlap. */
int os_replace_file(const char *path, const char *bytes, size_t length);

/* Has a signal call `handler`, on any thread. Fails for those that report faults or cannot be
 * caught. */
bool os_on_signal(int number, void (*handler)(int number));

/* Lets the signal reach this thread. */
void os_accept_signal(int number);

#endif
