/* Turns a snapshot's addresses into frames. */
#pragma once

#include "frame.h"
#include "snapshot.h"

typedef struct {
    const frame **frames; /* innermost first, with inlined ones; at least one */
    size_t depth;
    size_t own; /* the frame to blame: the innermost in the user's code, if any is */
} trace;

/* One trace for each site. Warns once of each binary that is missing or has been rebuilt. */
trace *symbols_trace(const snapshot *);
void symbols_free(trace *, size_t count);
