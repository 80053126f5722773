#include "profile/occupancy.h"

#include "central/central.h"
#include "central/large.h"
#include "central/recut.h"
#include "os/memory.h"

/* Memory of which the kernel will not speak counts as resident. */
static void window_move(struct window *window, uintptr_t start, uintptr_t end) {
    window->start = start;
    window->end = end;
    window->all_resident = true;
    if (!os_resident((void *)start, end - start, window->pages)) return;
    for (size_t page = 0; page < (end - start) / os_page_size; page++)
        window->all_resident &= window->pages[page] & 1;
}

/* The stretch lies within the window. */
static size_t window_count(const struct window *window, uintptr_t start, uintptr_t end) {
    if (window->all_resident) return end - start;
    size_t total = 0, shift = lowest_bit(os_page_size);
    for (uintptr_t next; start < end; start = next) {
        next = min_size(align_up(start + 1, os_page_size), end);
        if (window->pages[(start - window->start) >> shift] & 1) total += next - start;
    }
    return total;
}

size_t resident_bytes(struct window *window, uintptr_t start, uintptr_t end) {
    size_t total = 0;
    for (; start < end; start = window->end) {
        uintptr_t frame = align_down(start, HUGE_PAGE_BYTES);
        if (window->end != frame + HUGE_PAGE_BYTES)
            window_move(window, frame, frame + HUGE_PAGE_BYTES);
        total += window_count(window, start, min_size(end, window->end));
    }
    return total;
}

size_t resident_bytes_outside(uintptr_t start, uintptr_t end) {
    struct window window;
    size_t total = 0;
    for (; start < end; start = window.end) {
        window_move(&window, start, start + min_size(end - start, HUGE_PAGE_BYTES));
        total += window_count(&window, start, window.end);
    }
    return total;
}

/* A run without a tag is on its way somewhere, in the hands of a thread. */
enum run_use run_use(const struct run *run) {
    unsigned tag = page_tag(run_first(run));
    if (tag_is_free(tag)) return USE_FREE;
    if (tag_is_private(tag)) return ((const struct span *)run)->capacity ? USE_SPAN : USE_WHOLE;
    switch (tag) {
    case TAG_CACHED: return USE_CACHED;
    case TAG_LARGE: return large_is_cached(run) ? USE_CACHED : USE_WHOLE;
    case TAG_POOL: return USE_POOL;
    default: return tag_is_small(tag) ? USE_SPAN : USE_WHOLE;
    }
}

size_t run_class(const struct run *run) {
    return tag_is_small(page_tag(run_first(run))) ? class_of_tag(load_relaxed(&run->label)) : 0;
}

size_t block_class(const struct span *span, const void *block) {
    size_t size = span_survivor_size(span, block);
    if (!size) return run_class(&span->run);
    size_t size_class = class_of(size);
    for (size_t aligned = LONE_CLASS + 1; classes.size[size_class] != size && aligned < CLASS_COUNT;
         aligned++)
        if (classes.size[aligned] == size) return aligned;
    return size_class;
}

UNSYNCHRONISED static size_t span_taken_bytes(const struct span *span) {
    return excess_over(span->capacity, span->free_count) * span->block_size;
}

static size_t span_taken_between(struct window *window, const struct span *span, uintptr_t start,
                                 uintptr_t end) {
    size_t total = 0, next = excess_over(start, (uintptr_t)span_base(span)) / span->block_size;
    for (size_t first; (first = span_find(span, next, false)) < span->capacity;) {
        if ((uintptr_t)span_block(span, first) >= end) break;
        next = span_find(span, first, true);
        total += resident_bytes(window, max_size((uintptr_t)span_block(span, first), start),
                                min_size((uintptr_t)span_block(span, next), end));
    }
    return total;
}

struct occupancy occupancy_between(struct window *window, const struct run *run, uintptr_t start,
                                   uintptr_t end) {
    const struct span *span = (const struct span *)run;
    size_t resident = resident_bytes(window, start, end), taken = 0;
    enum run_use use = run_use(run);
    switch (use) {
    case USE_FREE:
    case USE_CACHED: break;
    case USE_WHOLE: taken = resident; break;
    case USE_SPAN:
        taken = resident == run_bytes(run) ? span_taken_bytes(span)
                                           : span_taken_between(window, span, start, end);
        if (run_class(run) && span_survivors(span) && span_taken_bytes(span))
            taken = (size_t)((uint64_t)taken * span_use(span).bytes / span_taken_bytes(span));
        break;
    case USE_POOL: /* it may have no lock, so its bitmap may go at any moment */
        taken = (size_t)((uint64_t)span_taken_bytes(span) * (end - start) / run_bytes(run));
        break;
    }
    return (struct occupancy){resident, min_size(taken, resident), use};
}

struct occupancy occupancy_of(struct window *window, const struct run *run) {
    uintptr_t start = (uintptr_t)run->start;
    return occupancy_between(window, run, start, start + run_bytes(run));
}

size_t pinned_by_survivors(const struct span *span, struct span_use use, size_t pinned) {
    if (!use.survivors) return 0;
    size_t unused = excess_over(run_bytes(&span->run), use.bytes);
    size_t unusable = excess_over(unused, (size_t)span->free_count * span->block_size);
    return pinned * unusable / max_size(unused, 1);
}
