/* Text that grows in a mapping of its own. It can be written with the world stopped, and it is no
 * part of the heap that it describes. */
#ifndef TARN_META_TEXT_H
#define TARN_META_TEXT_H

#include "base/compiler.h"

#include <stdarg.h>

/* All zeroes is empty. Once memory has run out, additions do nothing. A zero follows the bytes. */
struct text {
    char *bytes;
    size_t length, capacity;
    bool failed;
};

void text_add_bytes(struct text *text, const char *bytes, size_t length);
__attribute__((format(printf, 2, 3))) void text_add(struct text *text, const char *format, ...);
__attribute__((format(printf, 2, 0))) void text_add_values(struct text *text, const char *format,
                                                           va_list values);

/* Adds any bytes in quotes, as the type `text` of docs/snapshot-format.md. */
void text_add_quoted(struct text *text, const char *value);

/* Adds the comma that JSON needs before an element, unless it is the first of its array. */
void text_separate(struct text *text);

void text_release(struct text *text);

#endif
