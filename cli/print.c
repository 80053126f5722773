/* The report as text. Names come last in each row, since they can be of any length. */
#include "report.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    FILE *out;
    size_t rows;
    const char *folder; /* the current one, with its slash; left off paths below it */
} printer;

static const char *short_place(const printer *to, const frame *at) {
    return at->place + (text_starts_with(at->place, to->folder) ? strlen(to->folder) : 0);
}

/* Returns how many of a table's `count` rows to print. */
static size_t rows_shown(const printer *to, size_t count) {
    return count < to->rows ? count : to->rows;
}

static void print_rest(const printer *to, size_t count) {
    if (count > to->rows) fprintf(to->out, "  and %zu more; see --top\n", count - to->rows);
}

typedef size_text (*size_style)(double);

static void print_usage(const printer *to, usage used, size_style show) {
    fprintf(to->out, show == size_show ? "%12s %12s %11.0f  " : "%12s %12s %+11.0f  ",
            show(used.resident).text, show(used.live).text, used.blocks);
}

static void print_callers(const printer *to, const ranked_line *row, size_style show) {
    for (size_t i = 0; i < row->path_count && i < CALLERS_SHOWN; i++) {
        const call_path *path = &row->paths[i];
        if (row->path_count > 1)
            print_usage(to, path->used, show);
        else if (path->callers[0])
            fprintf(to->out, "%39s", "");
        else
            return;
        if (!path->callers[0]) fputs("  with no known caller", to->out);
        for (size_t level = 0; level < CALLER_DEPTH && path->callers[level]; level++)
            fprintf(to->out, "%s from %s (%s)", level ? "," : " ", path->callers[level]->function,
                    text_base_name(path->callers[level]->place));
        fputc('\n', to->out);
    }
    if (row->path_count > CALLERS_SHOWN)
        fprintf(to->out, "%39s  and %zu more\n", "", row->path_count - CALLERS_SHOWN);
}

static void print_lines(const printer *to, const ranking *ranked, size_style show) {
    fprintf(to->out, "%12s %12s %11s  %s\n", "resident", "live", "blocks", "source line");
    bool lacks_lines = false;
    for (size_t i = 0; i < rows_shown(to, ranked->count); i++) {
        const ranked_line *row = &ranked->lines[i];
        print_usage(to, row->used, show);
        fprintf(to->out, "%s  %s\n", short_place(to, row->line), row->line->function);
        print_callers(to, row, show);
        lacks_lines |= !row->line->has_line && !row->line->system;
    }
    print_rest(to, ranked->count);
    if (lacks_lines)
        fputs("  Source lines need the same binaries as ran, with debug information (-g).\n",
              to->out);
}

static void print_growth(const printer *to, const report *found) {
    const moment *first = &found->moments[0], *last = &found->moments[found->moment_count - 1];
    fprintf(to->out, "\nWhat grew in %.1f s: RSS %s, heap %s\n ",
            (last->time_ms - first->time_ms) / 1000, size_show_change(last->rss - first->rss).text,
            size_show_change(last->heap - first->heap).text);
    for (int part = 0; part < PART_COUNT; part++)
        fprintf(to->out, " %s %s%s", part_labels[part].name,
                size_show_change(last->parts[part] - first->parts[part]).text,
                part + 1 < PART_COUNT ? "," : "\n");
    if (found->growth.count)
        print_lines(to, &found->growth, size_show_change);
    else
        fputs("  No source line changed.\n", to->out);
}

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

void print_report(const report *found, size_t rows, FILE *out) {
    const char *folder = getcwd(NULL, 0);
    printer to = {out, rows, folder ? text_format("%s/", folder) : ""};
    const verdict *said = &found->conclusion;
    fprintf(out, "%s: %s\n%s\n", said->headline, said->finding, said->advice);
    if (found->moment_count > 1) print_growth(&to, found);
    if (found->lines.count) {
        fputs("\nResident memory held or pinned, estimated from samples\n", out);
        print_lines(&to, &found->lines, size_show);
    } else {
        fputs("\nNo live block was sampled, so there are no source lines to rank.\n", out);
    }
    print_totals(&to, found->latest.shot);
    print_owners(&to, found->latest.shot);
    print_classes(&to, found->latest.shot);
}
