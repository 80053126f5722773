/* Messages, memory and text for the whole command. The command is short-lived: running out of
 * memory ends it, and what a report needs until its end is not freed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KIB 1024.0
#define MIB (1024 * KIB)

/* The exit status of fail(). */
extern int failure_status;
/* If this is set, fail() calls it before it prints. */
extern void (*before_failing)(void);

/* Both print "tarn: MESSAGE" on standard error, made printable. */
PRINTF_LIKE void warn(const char *format, ...);
PRINTF_LIKE _Noreturn void fail(const char *format, ...);

/* Every warning so far, printable, so that a page can repeat what the terminal was told. */
extern struct warnings {
    char **texts;
    size_t count;
} warnings;

/* Returns its argument, the result of an allocation, unless that is null. */
__attribute__((returns_nonnull)) void *must(void *allocated);
void *allocate_zeroed(size_t count, size_t size);
/* Makes room for element number `count` in an array that only this function has allocated. */
void *make_room(void *array, size_t count, size_t size);
/* Returns the item of a tsearch tree that equals `key`. If there is none, adds a copy of `key`. */
void *intern(void **tree, const void *key, size_t size, int (*order)(const void *, const void *),
             bool *added);

PRINTF_LIKE char *text_format(const char *format, ...);
/* A copy that is valid UTF-8 and safe on a terminal: other bytes become \xNN. */
char *text_printable(const char *bytes);
bool text_starts_with(const char *text, const char *prefix);
/* Whether any of the shell patterns, which end with a null, matches. None matches a null `text`. */
bool text_matches(const char *text, const char *const *patterns);
const char *text_base_name(const char *path);
/* Returns 0 unless `text` is a whole number from 1 to INT_MAX. */
int parse_positive(const char *text);

/* Returned by value, so that several fit in one printf. */
typedef struct {
    char text[24];
} size_text;

size_text size_show(double bytes);        /* "1.5 MiB" */
size_text size_show_change(double bytes); /* "+1.5 MiB" */
size_text duration_show(double ms);       /* "2.5 s", "3 min 20 s", "1 d 2 h" */

static inline int order_of(uint64_t a, uint64_t b) { return (a > b) - (a < b); }
static inline int larger_first(double a, double b) { return (a < b) - (a > b); }
