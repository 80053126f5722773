/* Messages, memory and text for the whole command. The command is short-lived: running out of
 * memory ends it, and what a report needs until its end is not freed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The exit status of fail(). */
extern int failure_status;

/* Both print "tarn: MESSAGE" on standard error, made printable. */
PRINTF_LIKE void warn(const char *format, ...);
PRINTF_LIKE _Noreturn void fail(const char *format, ...);

/* Returns its argument, the result of an allocation, unless that is null. */
__attribute__((returns_nonnull)) void *must(void *allocated);
void *allocate_zeroed(size_t count, size_t size);
/* Makes room for element number `count` in an array that only this function has allocated. */
void *make_room(void *array, size_t count, size_t size);

PRINTF_LIKE char *text_format(const char *format, ...);
/* A copy that is valid UTF-8 and safe on a terminal: other bytes become \xNN. */
char *text_printable(const char *bytes);
bool text_starts_with(const char *text, const char *prefix);
const char *text_base_name(const char *path);
/* Returns 0 unless `text` is a whole number from 1 to INT_MAX. */
int parse_positive(const char *text);

/* Returned by value, so that several fit in one printf. */
typedef struct {
    char text[24];
} size_text;

size_text size_show(double bytes);        /* "1.5 MiB" */
size_text size_show_change(double bytes); /* "+1.5 MiB" */

static inline int order_of(uint64_t a, uint64_t b) { return (a > b) - (a < b); }
static inline int larger_first(double a, double b) { return (a < b) - (a > b); }
