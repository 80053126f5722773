/* The map of a snapshot: one character for each cell of the heap's addresses. */
#include "profile/snapshot.h"

#include "page/huge.h"
#include "page/page.h"
#include "profile/occupancy.h"

#include <inttypes.h>

enum { MOST_CELLS = 65536 };

struct drawing {
    struct text *text;
    struct window window;
    size_t cell_size, covered; /* how much of the current cell is in `sum` */
    struct occupancy sum;
    uintptr_t end; /* of the last run, or 0 */
};

static void finish_cell(struct drawing *drawing) {
    struct occupancy sum = drawing->sum;
    const char *look = sum.resident ? "-" : ".";
    if (sum.taken) look = &"01234567899"[(uint64_t)sum.taken * 10 / sum.resident];
    text_add_bytes(drawing->text, look, 1);
    drawing->covered = 0;
    drawing->sum = (struct occupancy){0};
}

static void finish_range(struct drawing *drawing) {
    if (drawing->covered) finish_cell(drawing);
    if (drawing->end) text_add(drawing->text, "\"}");
}

static void draw_run(struct run *run, void *context) {
    struct drawing *drawing = context;
    uintptr_t start = (uintptr_t)run->start;
    if (start != drawing->end) {
        finish_range(drawing);
        text_separate(drawing->text);
        text_add(drawing->text, "\n{\"start\":\"0x%" PRIxPTR "\",\"cells\":\"", start);
    }
    drawing->end = start + run_bytes(run);
    for (size_t length; start < drawing->end; start += length) {
        length = min_size(drawing->end - start, drawing->cell_size - drawing->covered);
        struct occupancy part = occupancy_between(&drawing->window, run, start, start + length);
        drawing->sum.resident += part.resident;
        drawing->sum.taken += part.taken;
        drawing->covered += length;
        if (drawing->covered == drawing->cell_size) finish_cell(drawing);
    }
}

void heap_map_write(struct text *text) {
    size_t pages = 1;
    while (huge_mapped_pages() / pages > MOST_CELLS) pages *= 2;
    struct drawing drawing = {.text = text, .cell_size = pages * PAGE_BYTES};
    text_add(text, "\"map\":{\"cell_size\":%zu,\"ranges\":[", drawing.cell_size);
    page_each_run(draw_run, &drawing);
    finish_range(&drawing);
    text_add(text, "]}");
}
