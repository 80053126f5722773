/* Messages, memory and text for the whole command. */
#include "support.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

int failure_status = 1;

static char *format_list(const char *format, va_list arguments) {
    char *text;
    return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

static void say(const char *label, const char *format, va_list arguments) {
    char *message = format_list(format, arguments);
    char *printable = text_printable(message);
    fprintf(stderr, "tarn: %s%s\n", label, printable);
    free(printable);
    free(message);
}

void warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say("warning: ", format, arguments);
    va_end(arguments);
}

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say("", format, arguments);
    va_end(arguments);
    exit(failure_status);
}

void *must(void *allocated) {
    if (allocated) return allocated;
    fputs("tarn: out of memory\n", stderr);
    exit(failure_status);
}

void *allocate_zeroed(size_t count, size_t size) { return must(calloc(count ? count : 1, size)); }

void *make_room(void *array, size_t count, size_t size) {
    /* The capacity is always a power of two, so it need not be stored. */
    bool full = (count & (count - 1)) == 0;
    return full ? must(reallocarray(array, count ? count : 1, 2 * size)) : array;
}

char *text_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

char *text_printable(const char *bytes) {
    size_t left = strlen(bytes);
    char *text = allocate_zeroed(left + 1, sizeof "\\xNN" - 1);
    for (char *end = text; left;) {
        wchar_t character;
        size_t length = mbrtowc(&character, bytes, left, &(mbstate_t){0});
        if (length <= left && iswprint((wint_t)character)) {
            end = mempcpy(end, bytes, length);
        } else {
            end += sprintf(end, "\\x%02X", (unsigned char)*bytes);
            length = 1;
        }
        bytes += length;
        left -= length;
    }
    return must(realloc(text, strlen(text) + 1));
}

bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

const char *text_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int parse_positive(const char *text) {
    char *end;
    long long value = strtoll(text, &end, 10);
    return *end || value < 1 || value > INT_MAX ? 0 : (int)value;
}

static size_text show(const char *sign, double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1023.95 && unit + 1 < COUNT_OF(units); unit++) bytes /= 1024;
    size_text shown;
    snprintf(shown.text, sizeof shown.text, "%s%.*f %s", sign, unit ? 1 : 0, bytes, units[unit]);
    return shown;
}

size_text size_show(double bytes) { return show("", bytes); }

size_text size_show_change(double bytes) {
    return bytes < 0 ? show("-", -bytes) : show(bytes > 0 ? "+" : "", bytes);
}
