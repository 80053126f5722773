#include "os/message.h"

#include "base/bits.h"
#include "os/memory.h"
#include "os/process.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define PREFIX "tarn: "

THREAD_LOCAL bool locks_bypassed;
THREAD_LOCAL unsigned os_hot_locks_held;

__attribute__((format(printf, 1, 0))) static void print_line(const char *format, va_list values) {
    char line[1024] = PREFIX;
    size_t length = sizeof PREFIX - 1;
    int saved = errno;
    int wanted = vsnprintf(line + length, sizeof line - length, format, values);
    length = min_size(length + (size_t)(wanted > 0 ? wanted : 0), sizeof line - 1);
    line[length++] = '\n';
    os_write_error(line, length);
    errno = saved;
}

void message_print(const char *format, ...) {
    va_list values;
    va_start(values, format);
    print_line(format, values);
    va_end(values);
}

void message_stop(const char *format, ...) {
    va_list values;
    va_start(values, format);
    print_line(format, values);
    va_end(values);
    locks_bypassed = true; /* a handler of SIGABRT may allocate, and we may hold a lock */
    abort();
}

void misuse_double_free(const void *block) { message_stop("double free of %p", block); }

void misuse_interior_pointer(const void *pointer) {
    message_stop("invalid pointer %p: an interior pointer, not the start of a block", pointer);
}

void misuse_foreign_pointer(const void *pointer) {
    message_stop("invalid pointer %p: foreign, not from this heap", pointer);
}
