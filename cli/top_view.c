#include "top_view.h"
#include "support.h"
#include "terminal.h"

#include <stdio.h>
#include <stdlib.h>

enum { TOTALS = 2 + PART_COUNT, LINES_BESIDE_ROWS = TOTALS + 7 };

static void start_heading(FILE *out, top_layout layout) {
    if (layout.height) fputc(TERMINAL_HEADING, out);
}

/* Totals */

/* The RSS, the heap, and then its parts. */
static double total_at(const series *from, size_t index, size_t total) {
    const moment *at = &series_shot(from, index)->totals;
    return total == 0 ? at->rss : total == 1 ? at->heap : at->parts[total - 2];
}

/* From the least to the most, over a range that is large enough for noise to look flat. */
static void print_trend(FILE *out, const series *from, size_t total) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double least = total_at(from, 0, total), most = least;
    for (size_t i = 1; i < from->count; i++) {
        least = fmin(least, total_at(from, i, total));
        most = fmax(most, total_at(from, i, total));
    }
    double range = fmax(most - least, fmax(most / 50, MIB));
    for (size_t i = 0; i < from->count; i++)
        fputs(bars[lround((total_at(from, i, total) - least) / range * 7)], out);
}

static void print_totals(FILE *out, const series *from, top_layout layout) {
    size_t last = from->count - 1;
    double watched = series_last(from)->totals.time_ms - series_shot(from, 0)->totals.time_ms;
    start_heading(out, layout);
    fprintf(out, "%-13s %11s %12s  trend over %s\n", "Memory", "now", "change",
            duration_show(fmax(watched, 0)).text);
    for (size_t total = 0; total < TOTALS; total++) {
        double now = total_at(from, last, total);
        if (total < 2)
            fprintf(out, "%-13s", total ? "heap" : "process (RSS)");
        else
            fprintf(out, "  %-11s", part_labels[total - 2].name);
        fprintf(out, " %11s %12s  ", size_show(now).text,
                size_show_change(now - total_at(from, 0, total)).text);
        print_trend(out, from, total);
        fputc('\n', out);
    }
}

/* Lines */

/* A way to a line gets a row of its own if it has this share of what the first line holds. */
#define NOTABLE_SHARE 0.05

static size_t least_of(size_t a, size_t b) { return a < b ? a : b; }

static void print_callers(FILE *out, const call_path *path, const char *before) {
    for (size_t level = 0; level < CALLER_DEPTH && path->callers[level]; level++) {
        const frame *caller = path->callers[level];
        fprintf(out, "%sfrom %s", level ? ", " : before,
                frame_is_named(caller) ? path_caller_name(path, level) : frame_short_place(caller));
        if (caller->file && frame_is_named(caller))
            fprintf(out, " (%s)", frame_short_place(caller));
    }
}

static void print_line(FILE *out, const ranked_line *row, const call_path *path,
                       const char *before) {
    fprintf(out, "  %s  %s", frame_short_place(row->line), row->function);
    if (row->owner) fprintf(out, ", in %s", row->owner);
    if (path) print_callers(out, path, before);
    fputc('\n', out);
}

static void print_usage(FILE *out, usage used) {
    fprintf(out, "%11s %11s %11s", size_show(used.resident).text, size_show(usage_error(used)).text,
            size_show(used.live).text);
}

/* Returns how many rows it has printed, which is at most `room`. If no way to the line gets a row,
 * the largest stands beside the line. */
static size_t print_held_line(FILE *out, const ranked_line *row, double notable, size_t room) {
    size_t most = row->path_count > 1 ? least_of(row->path_count, CALLERS_SHOWN) : 0, paths = 0;
    while (paths < least_of(most, room - 1) && row->paths[paths].used.resident >= notable) paths++;
    print_usage(out, row->used);
    bool mostly = 2 * row->paths->used.resident > row->used.resident;
    print_line(out, row, paths ? NULL : row->paths,
               row->path_count == 1 ? ", "
               : mostly             ? ", mostly "
                                    : ", partly ");
    for (const call_path *path = row->paths; path < row->paths + paths; path++) {
        print_usage(out, path->used);
        print_callers(out, path, "    ");
        fputs(path->callers[0] ? "\n" : "    with no known caller\n", out);
    }
    return 1 + paths;
}

/* Returns how many rows the lines and their callers have taken, which is from 1 to `room`. */
static size_t print_held(FILE *out, const series_entry *entry, size_t room, top_layout layout) {
    const ranking *ranked = &entry->lines;
    fputc('\n', out);
    start_heading(out, layout);
    fprintf(out, "%11s %11s %11s  source lines by memory held\n", "resident", "error", "live");
    if (!ranked->count) fprintf(out, "%s.\n", snapshot_why_no_sites(entry->shot));
    size_t rows = !ranked->count;
    for (size_t i = 0; i < least_of(layout.rows, ranked->count) && rows < room; i++) {
        /* One line's callers leave half of the room to the lines below. */
        size_t left = room - rows, own = i + 1 < ranked->count ? left / 2 + 1 : left;
        rows += print_held_line(out, &ranked->lines[i],
                                NOTABLE_SHARE * ranked->lines->used.resident, own);
    }
    return rows;
}

static void print_grown(FILE *out, const growth *changes, size_t rows, top_layout layout) {
    fputc('\n', out);
    start_heading(out, layout);
    fprintf(out, "%11s %11s %11s  source lines by growth\n", "grew", "error", "a minute");
    if (!changes->grew_count) fputs("No line has clearly grown so far.\n", out);
    for (const line_change *line = changes->grew; rows--; line++) {
        double rate = line->change.resident * 60000 / fmax(line->duration_ms, 1);
        bool goes_on = line->trend != TREND_LEVELLED && line->trend != TREND_FREED;
        fprintf(out, "%11s %11s %11s", size_show_change(line->change.resident).text,
                size_show(usage_error(line->change)).text,
                goes_on ? size_show_change(rate).text : trend_labels[line->trend].name);
        print_line(out, line->row, line->path, ", ");
    }
}

char *top_view(series *from, top_layout layout) {
    const series_entry *last = series_ranked(from, from->count - 1);
    growth changes = growth_measure(from);
    size_t grown = least_of(changes.grew_count, layout.rows);
    size_t room = !layout.height                          ? SIZE_MAX
                  : layout.height > LINES_BESIDE_ROWS + 2 ? layout.height - LINES_BESIDE_ROWS
                                                          : 2;
    /* Growth has the first call on half of the room. An empty table takes a line. */
    size_t held_room = room - least_of(grown ? grown : 1, room / 2);

    char *text;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    fprintf(out, "Process %d", layout.pid);
    if (layout.height) fprintf(out, ", every %s (q quits)", duration_show(layout.every_ms).text);
    fprintf(out, ": %s\n", series_last(from)->command);
    print_totals(out, from, layout);
    size_t held = print_held(out, last, held_room, layout);
    if (!last->shot->debugging) print_grown(out, &changes, least_of(grown, room - held), layout);
    if (layout.height && warnings.count) fprintf(out, "%s\n", warnings.texts[warnings.count - 1]);
    growth_free(&changes);
    return must(fclose(out) ? NULL : text);
}
