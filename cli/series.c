#include "series.h"
#include "support.h"

#include <string.h>

/* A later snapshot says more than the peak, since it also shows what is pinned and what has leaked.
 * It gives way when it has both less than this share of the peak, and so many bytes less. */
#define NEAR_PEAK_SHARE (2.0 / 3)
#define NEAR_PEAK_BYTES MIB

/* Within one millisecond, the exit still comes last. */
static bool is_later(const snapshot *a, const snapshot *b) {
    if (a->totals.time_ms != b->totals.time_ms) return a->totals.time_ms > b->totals.time_ms;
    return a->reason == REASON_EXIT && b->reason != REASON_EXIT;
}

void series_add(series *into, snapshot *shot) {
    into->entries = make_room(into->entries, into->count, sizeof *into->entries);
    size_t at = into->count++;
    for (; at > 0 && is_later(series_shot(into, at - 1), shot); at--)
        into->entries[at] = into->entries[at - 1];
    into->entries[at] = (series_entry){.shot = shot};
}

void series_remove(series *from, size_t index) {
    series_entry *entry = &from->entries[index];
    if (entry->traces) {
        ranking_free(&entry->lines);
        symbols_free(entry->traces, entry->shot->site_count);
    }
    snapshot_free(entry->shot);
    memmove(entry, entry + 1, (--from->count - index) * sizeof *entry);
}

const series_entry *series_ranked(series *from, size_t index) {
    series_entry *entry = &from->entries[index];
    if (!entry->traces) {
        entry->traces = symbols_trace(entry->shot);
        entry->lines = ranking_make(entry->shot, entry->traces);
    }
    return entry;
}

static double held_at(const series *from, size_t index) {
    return moment_held(&series_shot(from, index)->totals);
}

size_t series_peak(const series *from) {
    size_t peak = 0;
    for (size_t i = 1; i < from->count; i++)
        if (held_at(from, i) >= held_at(from, peak)) peak = i;
    return peak;
}

size_t series_focus(const series *from) {
    double most = held_at(from, series_peak(from));
    size_t at = from->count - 1;
    while (held_at(from, at) < most * NEAR_PEAK_SHARE && held_at(from, at) < most - NEAR_PEAK_BYTES)
        at--;
    return at;
}
