/* Turns a snapshot's addresses into frames. Equal frames are one object, even across snapshots, so
 * they can be compared by address. */
#pragma once

#include "debuginfo.h"
#include "snapshot.h"

#include <stdbool.h>

/* The strings are printable and never null. */
typedef struct {
    const char *function; /* demangled, without parameters; "?" if unknown */
    const char *place;    /* "/path/file.c:12", "libx.so+0x1a2b" or "0x7f001a2b" */
    bool has_line;
    bool system;    /* in Tarn, the C or C++ library or a system header: not the user's to change */
    bool allocator; /* in Tarn's library, or an allocation function such as malloc */
    bool sampler;   /* in the profiler, where a statically linked Tarn starts its stacks */
} frame;

typedef struct {
    const frame **frames; /* innermost first, with inlined ones; at least one */
    size_t depth;
    size_t own;     /* the frame to blame: the innermost in the user's code, if any is */
    size_t skipped; /* how many of the site's first addresses were the allocator's */
} trace;

/* One trace for each site. */
trace *symbols_trace(const snapshot *);

/* The module's file, opened and warned about only once; null if it cannot be trusted. */
debuginfo *symbols_file(const snapshot *, const module *);
