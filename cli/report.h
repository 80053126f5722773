/* What `tarn report` has found. The text, the JSON, the page and the pprof export only show this,
 * and decide nothing themselves, so they cannot disagree. */
#pragma once

#include "growth.h"
#include "processes.h"
#include "support.h"

#include <jansson.h>
#include <stdio.h>

typedef struct {
    const char *kind;     /* for programs: "live", "growing" */
    const char *headline; /* "Mostly live" */
    const char *finding;  /* continues the headline, after a colon */
    const char *advice;
    const ranked_line *line; /* the one that it names, or null */
} verdict;

typedef struct {
    processes all;
    const series_entry *focus; /* the snapshot of `all.chosen` that is described */
    growth changes;
    verdict verdicts[4]; /* the one to act on first */
    size_t verdict_count;
} report;

enum focus_choice { FOCUS_AUTOMATIC, FOCUS_PEAK, FOCUS_LAST };

/* Warns of what makes the findings less useful, such as a lack of debug information. */
report report_make(processes, enum focus_choice);

/* "at the peak", "at exit" or "12.0 s before the last snapshot" */
const char *report_moment(const report *, const snapshot *);

/* Fills in the verdicts from the rest. */
void verdicts_reach(report *);

/* The forms of a report. Tables have up to `rows` rows. */
void print_report(const report *, size_t rows, FILE *);
json_t *report_json(const report *, size_t rows); /* docs/report-json.md has its shape */
json_t *stacks_json(const series_entry *);
json_t *flame_json(const series_entry *);
void html_write(const report *, FILE *);
void pprof_write(const report *, FILE *);

/* Replaces the file at `path` with what `write` produces, or fails and leaves it as it was. */
void output_write(const char *path, const report *, void (*write)(const report *, FILE *));
void output_write_bytes(const char *path, const char *bytes, size_t size);

static inline void json_append(json_t *array, json_t *item) {
    if (json_array_append_new(array, item)) must(NULL);
}
