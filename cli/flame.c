/* The boxes of the page's flame graph. */
#include "report.h"

#include <stdlib.h>
#include <string.h>

/* Narrower boxes are left out, which keeps the page small for any heap. */
#define NARROWEST_SHARE 0.0005

/* A site's stack from the outermost frame in, without the system's frames at either end. Calls
 * that a function makes to itself share one box. */
typedef struct {
    const frame **frames;
    size_t depth;
    usage used;
} flame_stack;

static const char *name_of(const frame *at) { return frame_is_named(at) ? at->generic : at->place; }

/* A box is a function, whichever of its lines made the call and whichever instance it is. */
static int box_order(const frame *a, const frame *b) {
    if (a == b) return 0;
    if (!a || !b) return a ? 1 : -1;
    int order = strcmp(name_of(a), name_of(b));
    return order ? order : strcmp(a->file ? a->file : "", b->file ? b->file : "");
}

static const frame *frame_of(const flame_stack *stack, size_t level) {
    return level < stack->depth ? stack->frames[level] : NULL;
}

static int stack_order(const void *left, const void *right) {
    const flame_stack *a = left, *b = right;
    int order = 0;
    for (size_t level = 0; !order && (level < a->depth || level < b->depth); level++)
        order = box_order(frame_of(a, level), frame_of(b, level));
    return order;
}

static flame_stack stack_of(const trace *from, usage used) {
    flame_stack stack = {allocate_zeroed(from->depth, sizeof *stack.frames), 0, used};
    size_t end = from->depth;
    while (end > from->own + 1 && from->frames[end - 1]->system &&
           from->frames[end - 1] != &frame_truncated)
        end--;
    while (end-- > from->own)
        if (!stack.depth || box_order(stack.frames[stack.depth - 1], from->frames[end]))
            stack.frames[stack.depth++] = from->frames[end];
    return stack;
}

static json_t *box_json(size_t row, const char *name, const char *place, usage used) {
    return json_pack("{sI ss ss sf sf}", "row", (json_int_t)row, "name", name, "place", place,
                     "resident", used.resident, "live", used.live);
}

/* Lists the boxes of `level` and below, parents first. The stacks agree above that level. */
static void add_boxes(json_t *boxes, const flame_stack *stacks, size_t count, size_t level,
                      double narrowest) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        const frame *at = frame_of(&stacks[first], level);
        usage sum = {0};
        for (; end < count && box_order(at, frame_of(&stacks[end], level)) == 0; end++)
            usage_add(&sum, stacks[end].used, 1);
        if (!at || sum.resident <= narrowest) continue;
        json_append(boxes, box_json(level + 1, name_of(at), at->file ? at->file : "", sum));
        add_boxes(boxes, stacks + first, end - first, level + 1, narrowest);
    }
}

json_t *flame_json(const series_entry *entry) {
    size_t count = entry->shot->site_count;
    flame_stack *stacks = allocate_zeroed(count, sizeof *stacks);
    usage total = {0};
    for (size_t i = 0; i < count; i++) {
        stacks[i] = stack_of(&entry->traces[i], entry->shot->sites[i].used);
        usage_add(&total, stacks[i].used, 1);
    }
    qsort(stacks, count, sizeof *stacks, stack_order);
    json_t *boxes = json_array();
    json_append(boxes, box_json(0, "all", "", total));
    add_boxes(boxes, stacks, count, 0, total.resident * NARROWEST_SHARE);
    for (size_t i = 0; i < count; i++) free(stacks[i].frames);
    free(stacks);
    return boxes;
}
