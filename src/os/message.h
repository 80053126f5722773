/* Lines on standard error, each written in one piece after "tarn: ", without allocating. */
#ifndef TARN_OS_MESSAGE_H
#define TARN_OS_MESSAGE_H

#include "base/compiler.h"

__attribute__((format(printf, 1, 2))) COLD void message_print(const char *format, ...);

/* Prints the line and aborts. */
__attribute__((format(printf, 1, 2))) COLD _Noreturn void message_stop(const char *format, ...);

/* States what the code relies on. Only the tests' build evaluates it. */
#define ASSERT(condition)                                                                          \
    (!TARN_CHECKED || likely(condition)                                                            \
         ? (void)0                                                                                 \
         : message_stop("%s:%d: assertion failed: %s", __FILE__, __LINE__, #condition))

/* The misuses that a release build catches. */
COLD _Noreturn void misuse_double_free(const void *block);
COLD _Noreturn void misuse_interior_pointer(const void *pointer);
COLD _Noreturn void misuse_foreign_pointer(const void *pointer);

#endif
