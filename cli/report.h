/* What `tarn report` has found, and the forms that it is written in. */
#pragma once

#include "ranking.h"

#include <stdio.h>

typedef struct {
    const char *headline; /* "Mostly live" */
    const char *finding;  /* continues the headline, after a colon */
    const char *advice;
} verdict;

typedef struct {
    traced_snapshot latest;
    ranking lines;
    verdict conclusion;
    moment *moments; /* one for each snapshot, in order of time */
    size_t moment_count;
    ranking growth; /* from the earliest snapshot to the latest */
} report;

verdict verdict_reach(const moment *, const ranking *);

void print_report(const report *, size_t rows, FILE *);
void html_write(const report *, FILE *);
void pprof_write(const report *, FILE *);

/* Replaces the file at `path` with what `write` produces, or fails and leaves it as it was. */
void output_write(const char *path, const report *, void (*write)(const report *, FILE *));
