/* What writing a snapshot needs of the system. These may change errno. On Linux none allocates. */
#ifndef TARN_OS_SNAPSHOT_H
#define TARN_OS_SNAPSHOT_H

#include "os/module.h"

/* Since 1970. */
uint64_t os_wall_microseconds(void);

/* Puts the current folder before a relative path, if there is room. */
void os_make_absolute(char path[OS_PATH_SIZE]);

/* Writes a regular file, whole or not at all. Returns 0 or an error number: EEXIST if a file with
 * any content is there and may not be replaced. Calls in one process must not overlap. */
int os_write_file(const char *path, const char *bytes, size_t length, bool may_replace);

/* Returns 0 or an error number: EEXIST if there is a file at `to`. */
int os_move_file(const char *from, const char *to);
void os_remove_file(const char *path);

/* `text` is shorter than 128 bytes. */
bool os_file_starts_with(const char *path, const char *text);

/* Visits each regular file with any content whose absolute path starts with `prefix`, and is in the
 * same folder. `ending` is the rest of its name, and `changed` a time that only orders files. */
typedef void os_file_visitor(const char *ending, uint64_t changed, void *context);
void os_each_file(const char *prefix, os_file_visitor *visit, void *context);

bool os_process_exists(unsigned long id);

/* Runs `body` apart from whatever the caller was doing: on the stack that ends at `top`, with
 * signals blocked, and with an os_each_module that waits for no lock of the loader's. */
void os_call_aside(void *top, void (*body)(void *context), void *context);

/* Has a signal call `handler`, and blocks it in this thread and those that it starts, so that it
 * interrupts none of their calls. Fails for signals that report faults or cannot be caught. */
bool os_on_signal(int number, void (*handler)(int number));

/* Lets the signal reach this thread. */
void os_accept_signal(int number);

#endif
