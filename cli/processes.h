/* Sorts snapshots by the process that wrote them, and picks the process that a report is about. */
#pragma once

#include "gather.h"
#include "series.h"

typedef struct {
    series chosen;
    series *others; /* the largest first */
    size_t other_count;
} processes;

/* Takes the snapshots over. Picks the main process of the latest run, or with a `pid` other than 0
 * the latest process that had it. Files that were each named, and are each from a run of their own,
 * become one series instead, so that runs can be compared. */
processes processes_sort(const gathering *, double pid);
