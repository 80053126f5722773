#include "meta/text.h"

#include "base/bits.h"
#include "os/memory.h"

#include <stdio.h>
#include <string.h>

#define FIRST_CAPACITY (64 * KIB)

static bool make_room(struct text *text, size_t more) {
    if (text->failed) return false;
    if (more < text->capacity - text->length) return true;
    size_t capacity = align_up(2 * (text->length + more) + 1, FIRST_CAPACITY);
    char *bytes = max_size(text->length, more) <= SIZE_MAX / 8 ? os_map(capacity, 0) : NULL;
    text->failed = !bytes;
    if (!bytes) return false;
    if (text->bytes) memcpy(bytes, text->bytes, text->length);
    text_release(text);
    text->bytes = bytes;
    text->capacity = capacity;
    return true;
}

void text_add_bytes(struct text *text, const char *bytes, size_t length) {
    if (!length || !make_room(text, length)) return;
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
}

void text_add_values(struct text *text, const char *format, va_list values) {
    for (size_t length = 0; make_room(text, length);) {
        size_t room = text->capacity - text->length;
        va_list copy;
        va_copy(copy, values);
        length = (size_t)vsnprintf(text->bytes + text->length, room, format, copy);
        va_end(copy);
        if (length < room) {
            text->length += length;
            return;
        }
        text->bytes[text->length] = 0;
    }
}

void text_add(struct text *text, const char *format, ...) {
    va_list values;
    va_start(values, format);
    text_add_values(text, format, values);
    va_end(values);
}

void text_add_quoted(struct text *text, const char *value) {
    text_add_bytes(text, "\"", 1);
    for (; *value; value++) {
        unsigned char byte = (unsigned char)*value;
        if (byte < ' ' || byte > '~' || strchr("\"\\%", byte))
            text_add(text, "%%%02X", byte);
        else
            text_add_bytes(text, value, 1);
    }
    text_add_bytes(text, "\"", 1);
}

void text_separate(struct text *text) {
    if (text->length && text->bytes[text->length - 1] != '[') text_add_bytes(text, ",", 1);
}

void text_release(struct text *text) {
    if (text->bytes) os_unmap(text->bytes, text->capacity);
}
