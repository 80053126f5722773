/* Sums call sites by source line, by sorting them so that equal ones are neighbours. */
#include "ranking.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

void usage_add(usage *sum, usage added, double sign) {
    sum->resident += sign * added.resident;
    sum->live += sign * added.live;
    sum->pinned += sign * added.pinned;
    sum->allocated += sign * added.allocated;
    sum->blocks += sign * added.blocks;
    sum->variance += added.variance;
}

static int usage_order(usage a, usage b) {
    int order = larger_first(a.resident, b.resident);
    return order ? order : larger_first(a.allocated, b.allocated);
}

/* By name and not by address, so that ties come out the same on every run. */
static int text_order(const char *a, const char *b) {
    if (a == b) return 0;
    return a && b ? strcmp(a, b) : a ? -1 : 1;
}

static int frame_order(const frame *a, const frame *b) {
    return text_order(a ? a->key : NULL, b ? b->key : NULL);
}

int ranked_line_order(const ranked_line *a, const ranked_line *b) {
    int order = frame_order(a->line, b->line);
    return order ? order : text_order(a->owner, b->owner);
}

static int path_line_order(const call_path *a, const call_path *b) {
    int order = frame_order(a->line, b->line);
    return order ? order : text_order(a->owner, b->owner);
}

static int path_name_order(const void *left, const void *right) {
    const call_path *a = left, *b = right;
    int order = path_line_order(a, b);
    for (size_t i = 0; !order && i < CALLER_DEPTH; i++)
        order = frame_order(a->callers[i], b->callers[i]);
    return order;
}

bool call_paths_equal(const call_path *a, const call_path *b) { return !path_name_order(a, b); }

static int path_rank_order(const void *a, const void *b) {
    int order = usage_order(((const call_path *)a)->used, ((const call_path *)b)->used);
    return order ? order : path_name_order(a, b);
}

static int line_rank_order(const void *left, const void *right) {
    const ranked_line *a = left, *b = right;
    int order = usage_order(a->used, b->used);
    return order ? order : ranked_line_order(a, b);
}

static call_path path_of(const site *call, const trace *stack) {
    call_path path = {.line = stack->frames[stack->own], .owner = call->owner, .used = call->used};
    for (size_t at = stack->own + 1, found = 0; at < stack->depth && found < CALLER_DEPTH; at++)
        if (!stack->frames[at]->system) path.callers[found++] = stack->frames[at];
    return path;
}

static bool other_instance(const frame *a, const frame *b) {
    return a != b && strcmp(a->function, b->function) != 0;
}

/* Leaves one of each path, with those of one line together. Returns how many. */
static size_t paths_merge(call_path *paths, size_t count) {
    qsort(paths, count, sizeof *paths, path_name_order);
    size_t kept = 0;
    for (size_t next = 0; next < count;) {
        call_path sum = paths[next++];
        for (; next < count && path_name_order(&sum, &paths[next]) == 0; next++) {
            usage_add(&sum.used, paths[next].used, 1);
            sum.several |= other_instance(sum.line, paths[next].line);
            for (size_t i = 0; i < CALLER_DEPTH; i++)
                sum.several |= other_instance(sum.callers[i], paths[next].callers[i]);
        }
        if (sum.used.resident > 0 || sum.used.allocated > 0) paths[kept++] = sum;
    }
    return kept;
}

static ranked_line line_of(call_path *paths, size_t count) {
    qsort(paths, count, sizeof *paths, path_rank_order);
    ranked_line sum = {.line = paths->line,
                       .owner = paths->owner,
                       .function = paths->line->function,
                       .paths = paths,
                       .path_count = count};
    for (size_t i = 0; i < count; i++) {
        usage_add(&sum.used, paths[i].used, 1);
        if (paths[i].several || other_instance(sum.line, paths[i].line))
            sum.function = sum.line->generic;
    }
    return sum;
}

ranking ranking_make(const snapshot *shot, const trace *traces) {
    call_path *paths = allocate_zeroed(shot->site_count, sizeof *paths);
    for (size_t i = 0; i < shot->site_count; i++) paths[i] = path_of(&shot->sites[i], &traces[i]);
    size_t count = paths_merge(paths, shot->site_count);

    ranking ranked = {allocate_zeroed(count, sizeof(ranked_line)), 0, paths};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && path_line_order(&paths[first], &paths[end]) == 0) end++;
        ranked.lines[ranked.count++] = line_of(&paths[first], end - first);
    }
    qsort(ranked.lines, ranked.count, sizeof(ranked_line), line_rank_order);
    return ranked;
}

void ranking_free(ranking *ranked) {
    free(ranked->lines);
    free(ranked->paths);
}
