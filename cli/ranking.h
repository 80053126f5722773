/* Sums call sites by source line, and each line's sites by their callers. */
#pragma once

#include "symbols.h"

enum { CALLER_DEPTH = 2, CALLERS_SHOWN = 5 };

typedef struct {
    double resident, live, blocks;
} usage;

/* One way of reaching a line. */
typedef struct {
    const frame *line;
    const frame *callers[CALLER_DEPTH]; /* the nearest in the user's code; null where they end */
    usage used;
} call_path;

typedef struct {
    const frame *line;
    usage used;
    call_path *paths; /* most resident first */
    size_t path_count;
} ranked_line;

typedef struct {
    ranked_line *lines; /* most resident first */
    size_t count;
} ranking;

typedef struct {
    const snapshot *shot;
    const trace *traces;
} traced_snapshot;

/* Ranks what `now` holds or, if there is a `before`, the change since then. Lines and paths that
 * come to nothing are left out. */
ranking ranking_make(const traced_snapshot *now, const traced_snapshot *before);
