#include "page/frame.h"

#include "os/memory.h"
#include "page/free_runs.h"
#include "page/resident.h"
#include "runtime/options.h"

/* Each change of advice between neighbouring frames costs the kernel a mapping. So advice is
 * withdrawn from a whole aligned zone at a time, and given only while such seams are few. */
#define ZONE_PAGES (16 * HUGE_PAGE_PAGES)
enum { FREE_SEAMS = 64 };

static struct {
    size_t mapped;          /* pages */
    size_t lowest, highest; /* all that was ever mapped lies between these */
    size_t base;            /* where the heap would like to start, or 0 */
    size_t first_gap;       /* everything from `base` up to here is mapped */
    size_t seams;
} space;

static size_t seams_around(size_t frame) {
    bool huge = frame_state(frame) == FRAME_HUGE_PAGE;
    return (size_t)(huge != (frame_state(frame - HUGE_PAGE_PAGES) == FRAME_HUGE_PAGE)) +
           (size_t)(huge != (frame_state(frame + HUGE_PAGE_PAGES) == FRAME_HUGE_PAGE));
}

static void frames_set(size_t first, size_t end, enum frame_state state) {
    for (size_t frame = first; frame < end; frame += HUGE_PAGE_PAGES) {
        space.seams -= seams_around(frame);
        page_leaf(frame)->frames[frame % LEAF_PAGES / HUGE_PAGE_PAGES] = (uint8_t)state;
        space.seams += seams_around(frame);
    }
}

/* The end of the frames from `first` on that are in this state. */
static size_t frames_while(size_t first, size_t end, enum frame_state state) {
    while (first < end && frame_state(first) == state) first += HUGE_PAGE_PAGES;
    return first;
}

static struct run *frames_adopt(size_t first, size_t pages) {
    size_t end = first + pages;
    if (!page_map_cover(first, end)) {
        os_unmap(page_address(first), pages * PAGE_BYTES);
        return NULL;
    }
    frames_set(first, end, FRAME_SMALL_PAGES);
    space.lowest = space.highest ? min_size(space.lowest, first) : first;
    space.highest = max_size(space.highest, end);
    space.mapped += pages;
    return free_runs_create(first, end);
}

struct run *frames_map_at(size_t first, size_t pages) {
    pages = align_up(pages, HUGE_PAGE_PAGES);
    if (!os_map_at(page_address(first), pages * PAGE_BYTES)) return NULL;
    return frames_adopt(first, pages);
}

/* Fills the lowest gap that is large enough, with up to `wanted` pages. */
static struct run *frames_map_in_gap(size_t needed, size_t wanted) {
    if (!space.base) {
        space.base = space.first_gap = align_down(page_of(os_open_space()), ZONE_PAGES);
        if (!space.base) return NULL;
    }
    while (frame_state(space.first_gap) != FRAME_UNMAPPED) space.first_gap += HUGE_PAGE_PAGES;
    for (size_t first = space.first_gap;;) {
        size_t known = clamp_size(space.highest, first, first + wanted);
        size_t end = frames_while(first, known, FRAME_UNMAPPED);
        if (end == known) end = first + wanted;
        if (end - first >= needed) return frames_map_at(first, end - first);
        first = end + HUGE_PAGE_PAGES;
    }
}

struct run *frames_map(size_t pages) {
    size_t needed = align_up(pages, HUGE_PAGE_PAGES);
    size_t step = align_up(clamp_size(space.mapped / 4, 1, ZONE_PAGES), HUGE_PAGE_PAGES);
    for (size_t wanted = max_size(needed, step);; wanted = needed) {
        struct run *run = frames_map_in_gap(needed, wanted);
        if (run) return run;
        void *start = os_map(wanted * PAGE_BYTES, HUGE_PAGE_BYTES);
        if (start) return frames_adopt(page_of(start), wanted);
        if (wanted == needed) return NULL;
    }
}

size_t frames_unmap(struct run *run, size_t first, size_t end) {
    first = align_up(first, HUGE_PAGE_PAGES);
    end = align_down(end, HUGE_PAGE_PAGES);
    if (first >= end || !free_runs_reserve()) return 0;
    run = free_runs_cut(run, first, end);
    if (!os_unmap(run->start, run_bytes(run))) {
        free_runs_insert(run);
        return 0;
    }
    run_forget(run);
    frames_set(first, end, FRAME_UNMAPPED);
    page_map_forget(first, end);
    space.mapped -= end - first;
    if (first >= space.base) space.first_gap = min_size(space.first_gap, first);
    return resident_clear(first, end);
}

static void frames_advise(size_t first, size_t end, bool huge) {
    bool done = os_advise_huge(page_address(first), (end - first) * PAGE_BYTES, huge);
    if (done || !huge) frames_set(first, end, huge ? FRAME_HUGE_PAGE : FRAME_SMALL_PAGES);
}

/* Larger huge pages, as go with larger OS pages, would cost too much memory. */
bool frames_can_be_huge(void) {
    static enum { UNKNOWN, YES, NO } answer;
    if (answer == UNKNOWN)
        answer = options.huge_pages != HUGE_PAGES_OFF && os_huge_page_size() == HUGE_PAGE_BYTES
                     ? YES
                     : NO;
    return answer == YES && space.seams <= FREE_SEAMS + space.mapped / ZONE_PAGES;
}

static bool frame_is_candidate(size_t frame) {
    return frame_state(frame) == FRAME_SMALL_PAGES &&
           resident_first(frame, frame + HUGE_PAGE_PAGES) == frame + HUGE_PAGE_PAGES;
}

void frames_prefer_huge(const struct run *run, size_t first, size_t end) {
    size_t frame =
        max_size(align_down(first, HUGE_PAGE_PAGES), align_up(run_first(run), HUGE_PAGE_PAGES));
    size_t limit = min_size(align_down(run_end(run), HUGE_PAGE_PAGES), align_up(end, ZONE_PAGES));
    for (; frame < min_size(end, limit); frame += HUGE_PAGE_PAGES) {
        size_t start = frame;
        while (frame < limit && frame_is_candidate(frame)) frame += HUGE_PAGE_PAGES;
        if (frame == start) continue;
        if (!frames_can_be_huge()) return;
        frames_advise(start, frame, true);
        /* A frame that was purged piecemeal keeps an empty page table, which would stand in the
         * way of a huge page. */
        os_purge(page_address(start), (frame - start) * PAGE_BYTES);
    }
}

void frames_forbid_huge(size_t first, size_t end) {
    first = align_down(first, HUGE_PAGE_PAGES);
    if (frames_while(first, end, FRAME_SMALL_PAGES) >= end) return;
    end = align_up(end, ZONE_PAGES);
    for (size_t frame = align_down(first, ZONE_PAGES); frame < end; frame += HUGE_PAGE_PAGES) {
        size_t start = frame;
        frame = frames_while(start, end, FRAME_HUGE_PAGE);
        if (frame > start) frames_advise(start, frame, false);
    }
}

size_t frames_next_mapped(size_t page) {
    page = max_size(page, space.lowest);
    while (page < space.highest && frame_state(page) == FRAME_UNMAPPED)
        page = align_up(page + 1, page_has_leaf(page) ? HUGE_PAGE_PAGES : LEAF_PAGES);
    return page < space.highest ? page : 0;
}

size_t frames_mapped_pages(void) { return space.mapped; }
