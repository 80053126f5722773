/* A series: the snapshots of one process, in order of time. It may come from files or be added to
 * while the process runs. growth.h and report.h work on one. */
#pragma once

#include "ranking.h"

typedef struct {
    snapshot *shot;
    trace *traces; /* this and `lines` are filled by series_ranked */
    ranking lines;
} series_entry;

/* All zeroes is empty. Every function but series_add needs at least one entry. */
typedef struct {
    series_entry *entries;
    size_t count;
} series;

/* Takes the snapshot over, and puts it after all that are no later. */
void series_add(series *, snapshot *);
/* Frees one entry with its snapshot, as a series that goes on for days must. */
void series_remove(series *, size_t index);

/* The entry with its source lines. Only this reads binaries, and only once for each entry. */
const series_entry *series_ranked(series *, size_t index);

static inline const snapshot *series_shot(const series *from, size_t index) {
    return from->entries[index].shot;
}
static inline const snapshot *series_last(const series *from) {
    return series_shot(from, from->count - 1);
}

/* The entry in which blocks hold the most memory. */
size_t series_peak(const series *);
/* The entry that best explains the process's size: the latest that is still near the peak. */
size_t series_focus(const series *);
