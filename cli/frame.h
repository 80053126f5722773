/* The frames of stacks, by name. Equal frames are one object, even across snapshots, so they can be
 * compared by address. They last until the command ends. */
#pragma once

#include "debuginfo.h"

#include <stdbool.h>

/* The strings are printable, and only `file` may be null. */
typedef struct {
    const char *function; /* demangled, without parameters; "?" if unknown */
    const char *generic;  /* the same with <> for the arguments of templates */
    const char *file;
    int line;
    const char *place; /* "/path/file.c:12", "libx.so+0x1a2b" or "0x7f001a2b" */
    const char *key;   /* equal for frames that count as one line, such as a template's instances */
    size_t number;     /* from 0 to frame_count() - 1 */
    bool system;       /* in Tarn or in a language's own library: not the user's to change */
    bool allocator;    /* in Tarn's library, or an allocation function such as malloc */
} frame;

/* These stand for a whole stack that is unknown, and for the outer frames of a very deep one. */
extern const frame frame_unknown, frame_truncated;

/* `address` is in the module's file. */
const frame *frame_at(const source_position *, const char *module_name, uint64_t address);
size_t frame_count(void);

/* The place, with only as many of its folders as tell it from every other file seen so far. */
const char *frame_short_place(const frame *);

static inline bool frame_is_named(const frame *at) { return *at->function != '?'; }

/* The function or, if that is unknown, the place. */
static inline const char *frame_name(const frame *at) {
    return frame_is_named(at) ? at->function : at->place;
}
