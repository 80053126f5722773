/* Sums call sites by source line, and each line's sites by their callers. */
#pragma once

#include "symbols.h"

#include <math.h>

enum { CALLER_DEPTH = 2, CALLERS_SHOWN = 5 };

/* Two standard errors: the truth lies this near to `resident` about 19 times in 20. */
static inline double usage_error(usage used) { return 2 * sqrt(used.variance); }

/* As after a large reserve(), which is worth a remark but takes no memory. */
static inline bool usage_is_mostly_untouched(usage used) {
    return used.allocated > 2 * used.live + (1 << 20);
}

/* `sign` is 1 or -1. The variances add either way. */
void usage_add(usage *sum, usage added, double sign);

/* One way of reaching a line. */
typedef struct {
    const frame *line;
    const char *owner;                  /* as in a site */
    const frame *callers[CALLER_DEPTH]; /* the nearest in the user's code; null where they end */
    bool several;                       /* it stands for several instances of templates */
    usage used;
} call_path;

/* A line that takes from several pools has a row for each. */
typedef struct {
    const frame *line;
    const char *owner;
    const char *function; /* without the arguments of a template, if several instances are summed */
    usage used;
    call_path *paths; /* most resident first */
    size_t path_count;
} ranked_line;

typedef struct {
    ranked_line *lines; /* most resident first */
    size_t count;
    call_path *paths; /* of all the lines */
} ranking;

/* Lines and paths that come to nothing are left out. The result refers to the snapshot. */
ranking ranking_make(const snapshot *, const trace *traces);
void ranking_free(ranking *);

/* An order by name in which the rows for one line in two rankings are equal. */
int ranked_line_order(const ranked_line *, const ranked_line *);

/* Whether two paths, perhaps of different rankings, are the same way to the same line. */
bool call_paths_equal(const call_path *, const call_path *);

/* What to call a path's caller. */
static inline const char *path_caller_name(const call_path *path, size_t level) {
    return path->several ? path->callers[level]->generic : path->callers[level]->function;
}
