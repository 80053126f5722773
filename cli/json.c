/* The report as JSON, for --json and for the page. docs/report-json.md promises this shape. */
#include "report.h"

#include <stdlib.h>

enum { SHAPE_VERSION = 1 };

/* Sums of amounts can pass what an integer holds, though only in a snapshot that makes no sense. */
static json_int_t whole(double amount) { return llround(fmax(fmin(amount, 0x1p62), -0x1p62)); }

static size_t at_most(size_t count, size_t rows) { return count < rows ? count : rows; }

/* Adds the members of `more`, which it takes over. */
static json_t *joined(json_t *object, json_t *more) {
    if (json_object_update(object, more)) must(NULL);
    json_decref(more);
    return object;
}

/* Lines */

static json_t *frame_json(const frame *at, const char *function) {
    return json_pack("{ss? ss? ss? so ss ss}", "function", frame_is_named(at) ? function : NULL,
                     "name", frame_is_named(at) ? at->generic : NULL, "file", at->file, "line",
                     at->file ? json_integer(at->line) : json_null(), "place", at->place, "label",
                     frame_short_place(at));
}

static json_t *usage_json(usage used) {
    return json_pack("{sI sI sI sI sI sI}", "resident", whole(used.resident), "error",
                     whole(usage_error(used)), "live", whole(used.live), "pinned",
                     whole(used.pinned), "allocated", whole(used.allocated), "blocks",
                     whole(used.blocks));
}

static json_t *name_json(const ranked_line *row) {
    return joined(frame_json(row->line, row->function), json_pack("{ss?}", "owner", row->owner));
}

static json_t *callers_json(const call_path *path) {
    json_t *callers = json_array();
    for (size_t i = 0; i < CALLER_DEPTH && path->callers[i]; i++)
        json_append(callers, frame_json(path->callers[i], path_caller_name(path, i)));
    return callers;
}

static json_t *lines_json(const ranking *ranked, size_t rows) {
    json_t *lines = json_array();
    for (size_t i = 0; i < at_most(ranked->count, rows); i++) {
        const ranked_line *row = &ranked->lines[i];
        json_t *paths = json_array();
        for (size_t j = 0; j < at_most(row->path_count, CALLERS_SHOWN); j++)
            json_append(paths, joined(json_pack("{so}", "callers", callers_json(&row->paths[j])),
                                      usage_json(row->paths[j].used)));
        json_append(lines, joined(joined(name_json(row), usage_json(row->used)),
                                  json_pack("{sb so sI}", "mostly_untouched",
                                            usage_is_mostly_untouched(row->used), "paths", paths,
                                            "path_count", (json_int_t)row->path_count)));
    }
    return lines;
}

json_t *stacks_json(const series_entry *entry) {
    json_t *stacks = json_array(), **known = allocate_zeroed(frame_count(), sizeof(json_t *));
    for (size_t i = 0; i < entry->shot->site_count; i++) {
        const site *call = &entry->shot->sites[i];
        const trace *stack = &entry->traces[i];
        json_t *frames = json_array();
        for (size_t level = stack->own; level < stack->depth; level++) {
            const frame *at = stack->frames[level];
            if (at == &frame_unknown || at == &frame_truncated) continue;
            json_t **made = &known[at->number];
            *made = *made ? json_incref(*made) : frame_json(at, at->function);
            json_append(frames, *made);
        }
        json_append(stacks, joined(usage_json(call->used),
                                   json_pack("{ss? sb so}", "owner", call->owner, "truncated",
                                             call->truncated, "frames", frames)));
    }
    free(known);
    return stacks;
}

/* Growth */

static json_t *changes_json(const line_change *lines, size_t count, size_t snapshots) {
    json_t *rows = json_array();
    for (const line_change *line = lines; count--; line++) {
        json_t *history = json_array();
        for (size_t at = 0; at < snapshots; at++)
            json_append(history, json_integer(whole(line->history[at])));
        json_append(rows,
                    joined(joined(name_json(line->row), usage_json(line->change)),
                           json_pack("{ss ss so so}", "trend", trend_labels[line->trend].name,
                                     "trend_phrase", trend_labels[line->trend].phrase, "callers",
                                     callers_json(line->path), "history", history)));
    }
    return rows;
}

static json_t *growth_json(const growth *changes, size_t rows) {
    if (!changes->compared_count) return json_null();
    json_t *compared = json_array();
    for (size_t i = 0; i < changes->compared_count; i++)
        json_append(compared, json_integer((json_int_t)changes->compared[i]));
    return json_pack(
        "{so so sI so sI sI}", "compared", compared, "grew",
        changes_json(changes->grew, at_most(changes->grew_count, rows), changes->compared_count),
        "grew_count", (json_int_t)changes->grew_count, "shrank",
        changes_json(changes->shrank, at_most(changes->shrank_count, rows),
                     changes->compared_count),
        "shrank_count", (json_int_t)changes->shrank_count, "unclear_count",
        (json_int_t)changes->unclear_count);
}

/* Totals and tables */

static json_t *verdicts_json(const report *found) {
    json_t *all = json_array();
    for (const verdict *said = found->verdicts; said < found->verdicts + found->verdict_count;
         said++)
        json_append(all, json_pack("{ss ss ss ss so}", "kind", said->kind, "headline",
                                   said->headline, "finding", said->finding, "advice", said->advice,
                                   "line", said->line ? name_json(said->line) : json_null()));
    return all;
}

static json_t *snapshots_json(const series *from) {
    json_t *all = json_array();
    for (size_t i = 0; i < from->count; i++) {
        const snapshot *shot = series_shot(from, i);
        const moment *at = &shot->totals;
        json_t *totals =
            json_pack("{ss ss sI sI sI sI}", "file", shot->file, "reason",
                      reason_names[shot->reason], "time_ms", whole(at->time_ms), "rss",
                      whole(at->rss), "anonymous", whole(at->anonymous), "heap", whole(at->heap));
        for (int part = 0; part < PART_COUNT; part++)
            joined(totals, json_pack("{sI}", part_labels[part].name, whole(at->parts[part])));
        json_append(all, totals);
    }
    return all;
}

static json_t *classes_json(const snapshot *shot) {
    json_t *rows = json_array();
    for (const size_class *at = shot->classes; at < shot->classes + shot->class_count; at++)
        json_append(rows, json_pack("{sI sI sI sI sI sI}", "size", whole(at->size), "spans",
                                    whole(at->spans), "blocks", whole(at->live_blocks), "live",
                                    whole(at->live), "pinned", whole(at->pinned), "cached",
                                    whole(at->cached)));
    return rows;
}

static json_t *owners_json(const snapshot *shot) {
    json_t *rows = json_array();
    for (const owner *at = shot->owners; at < shot->owners + shot->owner_count; at++)
        json_append(rows, json_pack("{ss ss sI sI}", "kind", at->kind, "name", at->name, "live",
                                    whole(at->live), "backing", whole(at->backing)));
    return rows;
}

static json_t *others_json(const processes *all) {
    json_t *rows = json_array();
    for (const series *other = all->others; other < all->others + all->other_count; other++) {
        const snapshot *last = series_last(other);
        json_append(rows,
                    json_pack("{sI ss ss sI sI}", "pid", whole(last->pid), "command", last->command,
                              "file", last->file, "snapshots", (json_int_t)other->count, "heap",
                              whole(series_shot(other, series_peak(other))->totals.heap)));
    }
    return rows;
}

static json_t *warnings_json(void) {
    json_t *all = json_array();
    for (size_t i = 0; i < warnings.count; i++) json_append(all, json_string(warnings.texts[i]));
    return all;
}

json_t *report_json(const report *found, size_t rows) {
    const snapshot *shot = found->focus->shot;
    const ranking *ranked = &found->focus->lines;
    return must(json_pack(
        "{ss si so so sI ss so sI so so sI so so so}", "format", "tarn-report", "version",
        SHAPE_VERSION, "verdicts", verdicts_json(found), "warnings", warnings_json(), "pid",
        whole(shot->pid), "command", shot->command, "snapshots", snapshots_json(&found->all.chosen),
        "focus", (json_int_t)(found->focus - found->all.chosen.entries), "growth",
        growth_json(&found->changes, rows), "lines", lines_json(ranked, rows), "line_count",
        (json_int_t)ranked->count, "classes", classes_json(shot), "owners", owners_json(shot),
        "other_processes", others_json(&found->all)));
}
