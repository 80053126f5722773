/* The report as text. Names come last in each row, since they can be of any length. */
#include "report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FIGURES_WIDTH = 51 }; /* of what print_usage prints */

typedef struct {
    FILE *out;
    size_t rows;
    const char *folder; /* the current one, with its slash; left off paths below it */
} printer;

/* Returns how many of a table's `count` rows to print. */
static size_t rows_shown(const printer *to, size_t count) {
    return count < to->rows ? count : to->rows;
}

static void print_rest(const printer *to, size_t count) {
    if (count > to->rows) fprintf(to->out, "  and %zu more; see --top\n", count - to->rows);
}

/* Lines */

static void print_line_heading(const printer *to, const char *title) {
    fprintf(to->out, "\n%s\n%12s %11s %12s %11s  %s\n", title, "resident", "error", "live",
            "blocks", "source line");
}

static void print_usage(const printer *to, usage used, bool is_change) {
    size_text (*show)(double) = is_change ? size_show_change : size_show;
    fprintf(to->out, is_change ? "%12s %11s %12s %+11.0f  " : "%12s %11s %12s %11.0f  ",
            show(used.resident).text, size_show(usage_error(used)).text, show(used.live).text,
            used.blocks);
}

static void print_name(const printer *to, const ranked_line *row) {
    const char *place = row->line->place;
    if (text_starts_with(place, to->folder)) place += strlen(to->folder);
    fprintf(to->out, "%s  %s", place, row->function);
    if (row->owner) fprintf(to->out, ", in %s", row->owner);
}

static void print_path(const printer *to, const call_path *path) {
    if (!path->callers[0]) fputs("  with no known caller", to->out);
    for (size_t level = 0; level < CALLER_DEPTH && path->callers[level]; level++)
        fprintf(to->out, "%s from %s (%s)", level ? "," : " ", path_caller_name(path, level),
                frame_short_place(path->callers[level]));
    fputc('\n', to->out);
}

static void print_callers(const printer *to, const ranked_line *row) {
    for (size_t i = 0; i < row->path_count && i < CALLERS_SHOWN; i++) {
        if (row->path_count > 1)
            print_usage(to, row->paths[i].used, false);
        else if (row->paths[i].callers[0])
            fprintf(to->out, "%*s", FIGURES_WIDTH, "");
        else
            return;
        print_path(to, &row->paths[i]);
    }
    if (row->path_count > CALLERS_SHOWN)
        fprintf(to->out, "%*s  and %zu more\n", FIGURES_WIDTH, "", row->path_count - CALLERS_SHOWN);
}

static void print_lines(const printer *to, const report *found) {
    const ranking *ranked = &found->focus->lines;
    if (!ranked->count) {
        fprintf(to->out, "\n%s, so there are no source lines to rank.\n",
                snapshot_why_no_sites(found->focus->shot));
        return;
    }
    print_line_heading(to, text_format("Resident memory held or pinned %s, estimated from samples",
                                       report_moment(found, found->focus->shot)));
    for (size_t i = 0; i < rows_shown(to, ranked->count); i++) {
        const ranked_line *row = &ranked->lines[i];
        print_usage(to, row->used, false);
        print_name(to, row);
        if (usage_is_mostly_untouched(row->used))
            fprintf(to->out, " (%s allocated, mostly untouched)",
                    size_show(row->used.allocated).text);
        fputc('\n', to->out);
        print_callers(to, row);
    }
    print_rest(to, ranked->count);
}

/* Growth */

static void print_changes(const printer *to, const char *title, const line_change *lines,
                          size_t count) {
    if (!count) return;
    print_line_heading(to, title);
    for (const line_change *line = lines; line < lines + rows_shown(to, count); line++) {
        const char *phrase = trend_labels[line->trend].phrase;
        print_usage(to, line->change, true);
        print_name(to, line->row);
        fprintf(to->out, *phrase ? " (grew %s)\n" : "%s\n", phrase);
        if (!line->path->callers[0]) continue;
        fprintf(to->out, "%*s", FIGURES_WIDTH, "");
        print_path(to, line->path);
    }
    print_rest(to, count);
}

static void print_growth(const printer *to, const report *found) {
    const growth *changes = &found->changes;
    if (!changes->compared_count) return;
    const moment *first = &series_shot(&found->all.chosen, changes->compared[0])->totals;
    const moment *last =
        &series_shot(&found->all.chosen, changes->compared[changes->compared_count - 1])->totals;
    fprintf(to->out, "\nOver %zu snapshots and %s: RSS %s, heap %s\n ", changes->compared_count,
            duration_show(last->time_ms - first->time_ms).text,
            size_show_change(last->rss - first->rss).text,
            size_show_change(last->heap - first->heap).text);
    for (int part = 0; part < PART_COUNT; part++)
        fprintf(to->out, " %s %s%s", part_labels[part].name,
                size_show_change(last->parts[part] - first->parts[part]).text,
                part + 1 < PART_COUNT ? "," : "\n");
    if (changes->unclear_count)
        fprintf(to->out, "  Lines whose change is too small to tell: %zu\n",
                changes->unclear_count);
    print_changes(to, "What grew", changes->grew, changes->grew_count);
    print_changes(to, "What shrank", changes->shrank, changes->shrank_count);
}

/* Totals */

static void print_totals(const printer *to, const snapshot *shot) {
    const moment *now = &shot->totals;
    fprintf(to->out, "\nProcess %.0f: %s\n", shot->pid, shot->command);
    if (now->rss > 0)
        fprintf(to->out, "%12s  RSS, of which %s is anonymous\n", size_show(now->rss).text,
                size_show(now->anonymous).text);
    fprintf(to->out, "%12s  resident in Tarn's heap\n", size_show(now->heap).text);
    for (int part = 0; part < PART_COUNT; part++)
        fprintf(to->out, "%12s  %3.0f%% %-11s %s\n", size_show(now->parts[part]).text,
                now->heap > 0 ? 100 * now->parts[part] / now->heap : 0, part_labels[part].name,
                part_labels[part].meaning);
}

static void print_owners(const printer *to, const snapshot *shot) {
    if (!shot->owner_count) return;
    fprintf(to->out, "\nPools, arenas and heaps\n%12s %12s  %s\n", "backing", "live", "name");
    for (size_t i = 0; i < rows_shown(to, shot->owner_count); i++) {
        const owner *named = &shot->owners[i];
        fprintf(to->out, "%12s %12s  %s %s\n", size_show(named->backing).text,
                size_show(named->live).text, named->kind, named->name);
    }
    print_rest(to, shot->owner_count);
}

static void print_classes(const printer *to, const snapshot *shot) {
    if (!shot->class_count) return;
    fprintf(to->out, "\nSize classes\n%12s %12s %11s %12s %12s %8s\n", "block size", "live",
            "blocks", "pinned", "cached", "spans");
    for (size_t i = 0; i < rows_shown(to, shot->class_count); i++) {
        const size_class *row = &shot->classes[i];
        if (row->size > 0)
            fprintf(to->out, "%12.0f", row->size);
        else
            fprintf(to->out, "%12s", "large");
        fprintf(to->out, " %12s %11.0f %12s %12s %8.0f\n", size_show(row->live).text,
                row->live_blocks, size_show(row->pinned).text, size_show(row->cached).text,
                row->spans);
    }
    print_rest(to, shot->class_count);
}

static void print_others(const printer *to, const processes *all) {
    if (!all->other_count) return;
    fprintf(to->out, "\nOther processes\n%12s %10s %10s  %s\n", "largest heap", "snapshots", "pid",
            "last file, and command");
    for (size_t i = 0; i < rows_shown(to, all->other_count); i++) {
        const series *other = &all->others[i];
        const snapshot *last = series_last(other);
        fprintf(to->out, "%12s %10zu %10.0f  %s  %s\n",
                size_show(series_shot(other, series_peak(other))->totals.heap).text, other->count,
                last->pid, last->file, last->command);
    }
    print_rest(to, all->other_count);
}

void print_report(const report *found, size_t rows, FILE *out) {
    const char *folder = getcwd(NULL, 0);
    printer to = {out, rows, folder ? text_format("%s/", folder) : ""};
    for (size_t i = 0; i < found->verdict_count; i++) {
        const verdict *said = &found->verdicts[i];
        fprintf(out, "%s%s: %s\n%s\n", i ? "\n" : "", said->headline, said->finding, said->advice);
    }
    print_growth(&to, found);
    print_lines(&to, found);
    print_totals(&to, found->focus->shot);
    print_owners(&to, found->focus->shot);
    print_classes(&to, found->focus->shot);
    print_others(&to, &found->all);
}
