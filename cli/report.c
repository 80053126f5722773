/* Puts the findings together. */
#include "report.h"

/* A line with less of the heap than this is not worth a warning about debug information. */
#define NOTABLE_SHARE 0.02

static void warn_of_missing_lines(const series_entry *entry) {
    for (size_t i = 0; i < entry->lines.count; i++) {
        const ranked_line *row = &entry->lines.lines[i];
        if (row->line->file || row->line->system ||
            row->used.resident < NOTABLE_SHARE * entry->shot->totals.heap)
            continue;
        warn("%s has no source line: that needs the binary that ran, with debug information (-g)",
             row->line->place);
        return;
    }
}

const char *report_moment(const report *found, const snapshot *shot) {
    const series *chosen = &found->all.chosen;
    if (shot->reason == REASON_EXIT) return "at exit";
    if (shot->reason == REASON_REFUSAL) return "when memory was refused";
    if (shot->reason == REASON_PEAK) return "at the peak";
    if (shot == series_last(chosen))
        return chosen->count > 1 ? "in the last snapshot" : "in the snapshot";
    if (shot == series_shot(chosen, series_peak(chosen))) return "at the peak";
    return text_format(
        "%s before the last snapshot",
        duration_show(series_last(chosen)->totals.time_ms - shot->totals.time_ms).text);
}

report report_make(processes all, enum focus_choice choice) {
    report found = {.all = all};
    series *chosen = &found.all.chosen;
    size_t focus = choice == FOCUS_PEAK   ? series_peak(chosen)
                   : choice == FOCUS_LAST ? chosen->count - 1
                                          : series_focus(chosen);
    found.focus = series_ranked(chosen, focus);
    series_ranked(chosen, chosen->count - 1);
    found.changes = growth_measure(chosen);
    verdicts_reach(&found);
    warn_of_missing_lines(found.focus);
    if (found.focus->shot->debugging)
        warn("the debug mode takes no samples: for source lines, run without --debug");
    return found;
}
