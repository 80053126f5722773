#include "debug/suppressions.h"

#include "meta/metadata.h"
#include "meta/text.h"
#include "os/debug.h"
#include "os/message.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#define MOST_BYTES MIB
#define BLANKS " \t\r"

/* The addresses of the patterns, which lie in the file's text. */
static struct text patterns;

uint32_t suppressions_count(void) { return (uint32_t)(patterns.length / sizeof(char *)); }

const char *suppression_pattern(uint32_t number) {
    return ((const char **)patterns.bytes)[number - 1];
}

static char *without_blanks(char *text) {
    text += strspn(text, BLANKS);
    for (char *end = text + strlen(text); end > text && strchr(BLANKS, end[-1]);) *--end = 0;
    return text;
}

static bool take_line(char *line) {
    if (!*line || *line == '#') return true;
    if (strncasecmp(line, "leak", strlen("leak")) != 0) return false;
    char *colon = without_blanks(line + strlen("leak"));
    char *pattern = *colon == ':' ? without_blanks(colon + 1) : NULL;
    if (!pattern || !*pattern) return false;
    text_add_bytes(&patterns, (const char *)&pattern, sizeof pattern);
    return true;
}

static void take_lines(const char *path, char *text) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    size_t bad = 0;
    for (size_t number = 1; *text; number++) {
        char *line = text, *end = text + strcspn(text, "\r\n");
        text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != 0);
        *end = 0;
        line = without_blanks(line);
        if (!take_line(line) && !bad++)
            message_print("%s:%zu: ignoring '%.80s', which is not of the form leak:PATTERN", path,
                          number, line);
    }
    if (bad > 1) message_print("%s: ignoring %zu such lines in all", path, bad);
}

void suppressions_read(const char *path) {
    size_t length = MOST_BYTES + 1;
    char *text = metadata_allocate(length + 1, METADATA_SHARED);
    int error = text ? os_read_file(path, text, &length) : ENOMEM;
    const char *fault = NULL;
    if (error)
        fault = strerror(error);
    else if (length > MOST_BYTES)
        fault = "the file is larger than 1 MiB";
    else if (strlen(text) != length)
        fault = "the file is not text in UTF-8";
    else
        take_lines(path, text);
    if (patterns.failed) fault = strerror(ENOMEM);
    if (fault) message_print("cannot read the suppressions in %s: %s", path, fault);
}

/* A pattern matches anywhere in the name, unless ^ or $ ties it to an end. * is any text. */
static bool matches(const char *pattern, const char *name, const char *end) {
    /* After a mismatch, the last star takes one more letter. */
    const char *after_star = *pattern == '^' ? NULL : pattern, *taken = name;
    pattern += *pattern == '^';
    while (*pattern && !(*pattern == '$' && name == end)) {
        if (*pattern == '*') {
            after_star = ++pattern;
            taken = name;
        } else if (name < end && *pattern == *name) {
            pattern++, name++;
        } else if (after_star && taken < end) {
            pattern = after_star;
            name = ++taken;
        } else {
            return false;
        }
    }
    return true;
}

uint32_t suppression_for(const char *name, size_t length) {
    for (uint32_t number = 1; length && number <= suppressions_count(); number++)
        if (matches(suppression_pattern(number), name, name + length)) return number;
    return 0;
}
