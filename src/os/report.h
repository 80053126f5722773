/* What a report about the process needs of the system. Nothing here allocates or changes errno,
 * except where it says so. */
#ifndef TARN_OS_REPORT_H
#define TARN_OS_REPORT_H

#include "base/compiler.h"

unsigned long os_process_id(void);

/* The resident set in bytes, and the part of it that no file backs. Zero if unknown. */
struct os_footprint {
    size_t resident, anonymous;
};
struct os_footprint os_footprint(void);

/* Stores as much as fits of the program's arguments, each ended by a zero, and returns the length
 * of that. `size` is not 0. */
size_t os_arguments(char *buffer, size_t size);

/* Programs close standard error, and another file may then take its number. These functions and
 * os_write_error leave that file alone, and use the copy that os_keep_error_stream has made, if
 * any. A forked child drops the copy, so that a daemon holds no pipe open. Making it allocates. */
void os_keep_error_stream(void);

/* To the standard error of the moment, for what is found at exit. */
void os_write_report(const char *text, size_t length);

/* To the standard error that the process started with. */
void os_write_last_words(const char *text, size_t length);

#endif
