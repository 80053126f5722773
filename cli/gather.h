/* Finds the snapshots that the operands of a command stand for. */
#pragma once

#include "snapshot.h"

typedef struct {
    snapshot **shots; /* at least one */
    const char **paths;
    size_t count;
    bool searched; /* some were found, not named */
} gathering;

/* An operand is a file, a folder, or the start of files' names. A lone file also brings those that
 * the profiler names after it. Fails if a named file is no snapshot or an operand has none, and
 * warns of a file that was found and is damaged. */
gathering gather(char *const *operands, size_t count);
