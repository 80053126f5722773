/* The report as a web page: the fixed page from page/, with the findings in it as JSON. The page's
 * script puts names into the document only as text nodes. */
#include "report.h"
#include "support.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static const unsigned char page[] = {
#include "page.inc"
    0};

enum { LINES_SHOWN = 200 };
/* Narrower boxes are left out of the flame graph, which keeps the page small for any heap. */
#define NARROWEST_SHARE 0.0005

static void append(json_t *array, json_t *item) {
    if (json_array_append_new(array, item)) must(NULL);
}

static json_t *frame_json(const frame *at) {
    return json_pack("{ss ss}", "name", at->function, "place", at->place);
}

static json_t *path_json(const call_path *path) {
    json_t *callers = json_array();
    for (size_t i = 0; i < CALLER_DEPTH && path->callers[i]; i++)
        append(callers, frame_json(path->callers[i]));
    return json_pack("{so sf}", "callers", callers, "resident", path->used.resident);
}

static json_t *ranking_json(const ranking *ranked) {
    json_t *rows = json_array();
    for (size_t i = 0; i < ranked->count && i < LINES_SHOWN; i++) {
        const ranked_line *row = &ranked->lines[i];
        json_t *paths = json_array();
        for (size_t j = 0; j < row->path_count && j < CALLERS_SHOWN; j++)
            append(paths, path_json(&row->paths[j]));
        append(rows, json_pack("{so sf sf sf so}", "line", frame_json(row->line), "resident",
                               row->used.resident, "live", row->used.live, "blocks",
                               row->used.blocks, "paths", paths));
    }
    return json_pack("{so sI}", "rows", rows, "count", (json_int_t)ranked->count);
}

/* The flame graph */

/* A site's stack from the outermost frame in, without the system's frames at either end. */
typedef struct {
    const frame **outermost;
    size_t depth;
    const site *call;
} flame_stack;

/* A box is a function, whichever of its lines made the call. */
static const char *label_at(const flame_stack *stack, size_t level) {
    if (level >= stack->depth) return "";
    const frame *at = *(stack->outermost - level);
    return strcmp(at->function, "?") != 0 ? at->function : at->place;
}

static int flame_order(const void *left, const void *right) {
    const flame_stack *a = left, *b = right;
    int order = 0;
    for (size_t level = 0; !order && (level < a->depth || level < b->depth); level++)
        order = strcmp(label_at(a, level), label_at(b, level));
    return order;
}

/* Lists the boxes of `level` and below, parents first. The stacks agree above that level. */
static void flame_add(json_t *boxes, const flame_stack *stacks, size_t count, size_t level,
                      double narrowest) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        const char *label = label_at(&stacks[first], level);
        double resident = 0, live = 0;
        for (; end < count && !strcmp(label, label_at(&stacks[end], level)); end++) {
            resident += stacks[end].call->resident;
            live += stacks[end].call->live;
        }
        if (!*label || resident <= narrowest) continue;
        append(boxes, json_pack("{sI ss sf sf}", "level", (json_int_t)level, "name", label,
                                "resident", resident, "live", live));
        flame_add(boxes, stacks + first, end - first, level + 1, narrowest);
    }
}

static json_t *flame_json(const traced_snapshot *from) {
    size_t count = from->shot->site_count;
    flame_stack *stacks = allocate_zeroed(count, sizeof *stacks);
    double resident = 0, live = 0;
    for (size_t i = 0; i < count; i++) {
        const trace *stack = &from->traces[i];
        size_t outermost = stack->depth - 1;
        while (outermost > stack->own && stack->frames[outermost]->system) outermost--;
        stacks[i] = (flame_stack){&stack->frames[outermost], outermost - stack->own + 1,
                                  &from->shot->sites[i]};
        resident += stacks[i].call->resident;
        live += stacks[i].call->live;
    }
    qsort(stacks, count, sizeof *stacks, flame_order);
    json_t *boxes = json_array();
    flame_add(boxes, stacks, count, 0, resident * NARROWEST_SHARE);
    free(stacks);
    return json_pack("{so sf sf}", "boxes", boxes, "resident", resident, "live", live);
}

/* Totals and tables */

static json_t *parts_json(void) {
    json_t *parts = json_array();
    for (int part = 0; part < PART_COUNT; part++)
        append(parts, json_pack("{ss ss}", "name", part_labels[part].name, "meaning",
                                part_labels[part].meaning));
    return parts;
}

static json_t *moments_json(const report *found) {
    json_t *moments = json_array();
    for (const moment *at = found->moments; at < found->moments + found->moment_count; at++) {
        json_t *parts = json_array();
        for (int part = 0; part < PART_COUNT; part++) append(parts, json_real(at->parts[part]));
        append(moments, json_pack("{sf sf sf so}", "time", at->time_ms, "rss", at->rss, "heap",
                                  at->heap, "parts", parts));
    }
    return moments;
}

static json_t *classes_json(const snapshot *shot) {
    json_t *rows = json_array();
    for (const size_class *at = shot->classes; at < shot->classes + shot->class_count; at++)
        append(rows, json_pack("{sf sf sf sf sf sf}", "size", at->size, "spans", at->spans,
                               "blocks", at->live_blocks, "live", at->live, "pinned", at->pinned,
                               "cached", at->cached));
    return rows;
}

static json_t *owners_json(const snapshot *shot) {
    json_t *rows = json_array();
    for (const owner *at = shot->owners; at < shot->owners + shot->owner_count; at++)
        append(rows, json_pack("{ss ss sf sf}", "kind", at->kind, "name", at->name, "live",
                               at->live, "backing", at->backing));
    return rows;
}

static json_t *map_json(const snapshot *shot) {
    json_t *ranges = json_array();
    for (const map_range *at = shot->ranges; at < shot->ranges + shot->range_count; at++)
        append(ranges, json_pack("{so ss}", "start", json_sprintf("0x%" PRIx64, at->start), "cells",
                                 at->cells));
    return json_pack("{sf so}", "cellSize", shot->cell_size, "ranges", ranges);
}

static json_t *report_json(const report *found) {
    const snapshot *shot = found->latest.shot;
    const verdict *said = &found->conclusion;
    return must(json_pack(
        "{ss sf ss ss ss so so so so so so so so}", "command", shot->command, "pid", shot->pid,
        "headline", said->headline, "finding", said->finding, "advice", said->advice, "parts",
        parts_json(), "moments", moments_json(found), "lines", ranking_json(&found->lines),
        "growth", ranking_json(&found->growth), "flame", flame_json(&found->latest), "classes",
        classes_json(shot), "owners", owners_json(shot), "map", map_json(shot)));
}

/* In JSON a '<' can only be inside a string. Escaped, it cannot end the script element. */
static int write_escaped(const char *json, size_t length, void *out) {
    for (size_t i = 0; i < length; i++) {
        if (json[i] == '<')
            fputs("\\u003c", out);
        else
            fputc(json[i], out);
    }
    return 0;
}

void html_write(const report *found, FILE *out) {
    static const char slot[] = "{{report}}";
    const char *start = (const char *)page, *middle = strstr(start, slot);
    json_t *data = report_json(found);
    fwrite(start, 1, (size_t)(middle - start), out);
    if (json_dump_callback(data, write_escaped, out, JSON_COMPACT)) must(NULL);
    fputs(middle + strlen(slot), out);
    json_decref(data);
}
