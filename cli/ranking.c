/* Sums call sites by source line, by sorting them so that equal ones are neighbours. */
#include "ranking.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

static void usage_add(usage *sum, usage added) {
    sum->resident += added.resident;
    sum->live += added.live;
    sum->blocks += added.blocks;
}

static bool usage_is_zero(usage used) { return used.resident == 0 && used.live == 0; }

static int usage_order(usage a, usage b) {
    int order = larger_first(a.resident, b.resident);
    return order ? order : larger_first(a.live, b.live);
}

/* By name and not by address, so that ties come out the same on every run. */
static int name_order(const frame *a, const frame *b) {
    if (a == b) return 0;
    if (!a || !b) return a ? -1 : 1;
    int order = strcmp(a->place, b->place);
    return order ? order : strcmp(a->function, b->function);
}

static int path_name_order(const void *left, const void *right) {
    const call_path *a = left, *b = right;
    int order = name_order(a->line, b->line);
    for (size_t i = 0; !order && i < CALLER_DEPTH; i++)
        order = name_order(a->callers[i], b->callers[i]);
    return order;
}

static int path_rank_order(const void *a, const void *b) {
    int order = usage_order(((const call_path *)a)->used, ((const call_path *)b)->used);
    return order ? order : path_name_order(a, b);
}

static int line_rank_order(const void *left, const void *right) {
    const ranked_line *a = left, *b = right;
    int order = usage_order(a->used, b->used);
    return order ? order : name_order(a->line, b->line);
}

static void paths_fill(call_path *paths, const traced_snapshot *from, double sign) {
    for (size_t i = 0; i < from->shot->site_count; i++) {
        const site *call = &from->shot->sites[i];
        const trace *stack = &from->traces[i];
        paths[i].line = stack->frames[stack->own];
        paths[i].used = (usage){sign * call->resident, sign * call->live, sign * call->live_blocks};
        for (size_t at = stack->own + 1, found = 0; at < stack->depth && found < CALLER_DEPTH; at++)
            if (!stack->frames[at]->system) paths[i].callers[found++] = stack->frames[at];
    }
}

/* Leaves one of each path, with those of one line together. Returns how many. */
static size_t paths_merge(call_path *paths, size_t count) {
    qsort(paths, count, sizeof *paths, path_name_order);
    size_t kept = 0;
    for (size_t next = 0; next < count;) {
        call_path sum = paths[next++];
        while (next < count && path_name_order(&sum, &paths[next]) == 0)
            usage_add(&sum.used, paths[next++].used);
        if (!usage_is_zero(sum.used)) paths[kept++] = sum;
    }
    return kept;
}

ranking ranking_make(const traced_snapshot *now, const traced_snapshot *before) {
    size_t count = now->shot->site_count + (before ? before->shot->site_count : 0);
    call_path *paths = allocate_zeroed(count, sizeof *paths);
    paths_fill(paths, now, 1);
    if (before) paths_fill(paths + now->shot->site_count, before, -1);
    count = paths_merge(paths, count);

    ranking ranked = {allocate_zeroed(count, sizeof(ranked_line)), 0};
    for (size_t next = 0; next < count;) {
        ranked_line sum = {.line = paths[next].line, .paths = &paths[next]};
        for (; next < count && paths[next].line == sum.line; next++, sum.path_count++)
            usage_add(&sum.used, paths[next].used);
        qsort(sum.paths, sum.path_count, sizeof *paths, path_rank_order);
        if (!usage_is_zero(sum.used)) ranked.lines[ranked.count++] = sum;
    }
    qsort(ranked.lines, ranked.count, sizeof(ranked_line), line_rank_order);
    return ranked;
}
