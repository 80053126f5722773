/* Messages, memory and text for the whole command. */
#include "support.h"

#include <fnmatch.h>
#include <limits.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

int failure_status = 1;
void (*before_failing)(void);
struct warnings warnings;

static char *format_list(const char *format, va_list arguments) {
    char *text;
    return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

static char *say(const char *label, const char *format, va_list arguments) {
    char *message = format_list(format, arguments);
    char *printable = text_printable(message);
    fprintf(stderr, "tarn: %s%s\n", label, printable);
    free(message);
    return printable;
}

void warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    warnings.texts = make_room(warnings.texts, warnings.count, sizeof *warnings.texts);
    warnings.texts[warnings.count++] = say("warning: ", format, arguments);
    va_end(arguments);
}

void fail(const char *format, ...) {
    if (before_failing) before_failing();
    va_list arguments;
    va_start(arguments, format);
    free(say("", format, arguments));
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

void *intern(void **tree, const void *key, size_t size, int (*order)(const void *, const void *),
             bool *added) {
    void **found = must(tsearch(key, tree, order));
    *added = *found == key;
    if (*added) *found = memcpy(must(malloc(size)), key, size);
    return *found;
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

bool text_matches(const char *text, const char *const *patterns) {
    for (; text && *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0) return true;
    return false;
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

size_text duration_show(double ms) {
    static const struct {
        const char *name;
        uint64_t seconds;
    } units[] = {{"d", 86400}, {"h", 3600}, {"min", 60}, {"s", 1}};
    size_text shown;
    uint64_t seconds = (uint64_t)(ms + 500) / 1000;
    for (size_t i = 0; i + 1 < COUNT_OF(units); i++) {
        unsigned whole = (unsigned)(seconds / units[i].seconds);
        unsigned rest = (unsigned)(seconds % units[i].seconds / units[i + 1].seconds);
        if (!whole) continue;
        snprintf(shown.text, sizeof shown.text, rest ? "%u %s %u %s" : "%u %s", whole,
                 units[i].name, rest, units[i + 1].name);
        return shown;
    }
    snprintf(shown.text, sizeof shown.text, ms < 100 ? "%.3f s" : "%.1f s", ms / 1000);
    return shown;
}
