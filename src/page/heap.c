#include "page/heap.h"

#include "meta/metadata.h"
#include "os/memory.h"
#include "os/message.h"

/* Lists are exact up to 2 * STEPS pages, and then divide each doubling into STEPS. */
enum { STEP_SHIFT = 4, STEPS = 1 << STEP_SHIFT };
_Static_assert((32 - STEP_SHIFT + 1) * STEPS <= LENGTH_LISTS, "any 32-bit count has a list");

/* How many runs a search looks at, in a list or along the addresses. Looking at all of them would
 * be quadratic. */
enum { PROBES = 8 };

enum { RECORD_BATCH = 16, RECORDS_TO_HAND_OUT = 12 };

struct page_heap page_heaps[PAGE_HEAPS];
static _Atomic size_t shards_end;

struct page_heap *page_heap_after(const struct page_heap *heap) {
    if (!heap) return page_pool();
    size_t number = heap == page_pool() ? 0 : heap->number + 1;
    return number < load_relaxed(&shards_end) ? &page_heaps[number] : NULL;
}

/* Records */

void page_heap_forget(struct page_heap *heap, struct run *run) {
    run->link.next = heap->spare_records;
    heap->spare_records = &run->link;
    heap->spare_count++;
}

static struct run *take_spare(struct page_heap *heap) {
    struct link *spare = heap->spare_records;
    ASSERT(spare);
    heap->spare_records = spare->next;
    heap->spare_count--;
    return (struct run *)spare;
}

/* Of two threads that bring a heap's first lists, one wastes its own, untouched. */
static NOINLINE bool add_spares(struct page_heap *heap) {
    struct run *records[RECORD_BATCH];
    size_t count = 0;
    void *lists = heap->lists;
    lock_release(&heap->lock);
    if (!lists) lists = metadata_allocate_lasting(LENGTH_LISTS * sizeof *heap->lists);
    while (lists && count < RECORD_BATCH &&
           (records[count] = metadata_allocate(RUN_RECORD_SIZE, heap->number)))
        count++;
    if (heap != page_pool()) raise_to(&shards_end, heap->number + 1);
    lock_acquire(&heap->lock);
    if (!heap->lists) heap->lists = lists;
    while (count) page_heap_forget(heap, records[--count]);
    return heap->spare_count >= RECORDS_TO_HAND_OUT;
}

bool page_heap_lock(struct page_heap *heap) {
    lock_acquire(&heap->lock);
    return likely(heap->spare_count >= RECORDS_TO_HAND_OUT) || add_spares(heap);
}

void page_heap_unlock(struct page_heap *heap) {
    struct list surplus = {0};
    if (unlikely(heap->spare_count > 4 * RECORD_BATCH))
        while (heap->spare_count > 2 * RECORD_BATCH)
            list_push_front(&surplus, &take_spare(heap)->link);
    lock_release(&heap->lock);
    for (void *record; (record = list_pop(&surplus));) metadata_free(record, RUN_RECORD_SIZE);
}

static void set_range(struct run *run, struct page_range range) {
    run->start = page_address(range.first);
    run->pages = (uint32_t)range_pages(range);
}

struct run *page_heap_record(struct page_heap *heap, struct page_range range) {
    struct run *run = take_spare(heap);
    set_range(run, range);
    run->heap = (uint8_t)heap->number;
    page_mark(range.first, run, TAG_NONE);
    return run;
}

struct run *run_split(struct page_heap *heap, struct run *run, size_t pages) {
    ASSERT(pages && pages < run->pages);
    struct page_range rest = {run_first(run) + pages, run_end(run)};
    run->pages = (uint32_t)pages;
    return page_heap_record(heap, rest);
}

/* Lists */

size_t page_heap_list_of(size_t pages) {
    unsigned shift = highest_bit(pages | STEPS) - STEP_SHIFT;
    return (pages >> shift) + (size_t)shift * STEPS;
}

/* The last occupied list below `index`, or 0, which no run is ever on. */
static size_t occupied_below(const struct page_heap *heap, unsigned state, size_t index) {
    while (index) {
        size_t base = align_down(index - 1, 64);
        uint64_t bits = heap->occupied[state][base / 64] & bit_range(0, index - base);
        if (bits) return base + highest_bit(bits);
        index = base;
    }
    return 0;
}

ALWAYS_INLINE void enlist(struct page_heap *heap, struct run *run, unsigned state) {
    size_t index = page_heap_list_of(run->pages);
    run->state = (uint8_t)state;
    ((struct free_run *)run)->period = heap->period;
    list_push_front(&heap->lists[index][state], &run->link);
    set_bit(heap->occupied[state], index, true);
    add_relaxed(&heap->free[state], run->pages);
    page_mark(run_first(run), run, TAG_FREE + heap->number);
    page_mark(run_end(run) - 1, run, TAG_FREE + heap->number);
}

ALWAYS_INLINE void delist(struct page_heap *heap, struct run *run) {
    size_t index = page_heap_list_of(run->pages);
    struct list *list = &heap->lists[index][run->state];
    list_remove(list, &run->link);
    set_bit(heap->occupied[run->state], index, list->first);
    subtract_relaxed(&heap->free[run->state], run->pages);
    page_mark(run_first(run), run, TAG_NONE);
    page_mark(run_end(run) - 1, run, TAG_NONE);
}

struct run *page_heap_neighbour(const struct page_heap *heap, size_t page, unsigned states) {
    struct run *run = page_run_if_tagged(page, TAG_FREE + heap->number);
    return run && states >> run->state & 1 && page - run_first(run) < run->pages ? run : NULL;
}

ALWAYS_INLINE void absorb(struct page_heap *heap, struct run *run, size_t page, unsigned state) {
    struct run *neighbour = page_heap_neighbour(heap, page, 1U << state);
    if (!neighbour || neighbour->pages > UINT32_MAX - run->pages) return;
    delist(heap, neighbour);
    if (neighbour->start < run->start) run->start = neighbour->start;
    run->pages += neighbour->pages;
    page_heap_forget(heap, neighbour);
}

/* Moves the pages of a free neighbour that lie within `bounds` to the run. It needs no record. */
static bool annex(struct page_heap *heap, struct run *run, size_t page, struct page_range bounds,
                  unsigned states) {
    if (page < bounds.first || page >= bounds.end) return false;
    struct run *neighbour = page_heap_neighbour(heap, page, states);
    if (!neighbour) return false;
    struct page_range own = run_range(run), left = run_range(neighbour);
    if (page < own.first)
        own.first = left.end = max_size(left.first, bounds.first);
    else
        own.end = left.first = min_size(left.end, bounds.end);
    delist(heap, neighbour);
    set_range(run, own);
    set_range(neighbour, left);
    if (neighbour->pages)
        enlist(heap, neighbour, neighbour->state);
    else
        page_heap_forget(heap, neighbour);
    return true;
}

static NOINLINE void round_out(struct page_heap *heap, struct run *run, size_t granule,
                               unsigned states) {
    struct page_range bounds = {align_down(run_first(run), granule),
                                align_up(run_end(run), granule)};
    while (annex(heap, run, run_first(run) - 1, bounds, states)) continue;
    while (annex(heap, run, run_end(run), bounds, states)) continue;
}

/* Excluded runs stay apart, since each stands for seams. */
struct run *page_heap_insert(struct page_heap *heap, struct run *run, enum run_state state) {
    ASSERT(page_tag(run_first(run)) == TAG_NONE && page_tag(run_end(run) - 1) == TAG_NONE);
    run->heap = (uint8_t)heap->number;
    /* An OS page that is larger than ours is dirty as a whole, and only purged as a whole. */
    if (unlikely(os_page_size > PAGE_BYTES) && state == RUN_DIRTY)
        round_out(heap, run, pages_for(os_page_size), USABLE_RUNS);
    /* So is a huge page. A write to a part of one that was muzzy takes all of it back. */
    if (unlikely(heap == page_pool()) && state == RUN_DIRTY)
        round_out(heap, run, HUGE_PAGE_PAGES, 1U << RUN_MUZZY);
    if (state != RUN_EXCLUDED) {
        absorb(heap, run, run_first(run) - 1, state);
        absorb(heap, run, run_end(run), state);
    }
    enlist(heap, run, state);
    return run;
}

void page_heap_each(struct page_heap *heap, enum run_state state, size_t least, bool only_idle,
                    bool (*visit)(struct page_heap *, struct run *, void *context), void *context) {
    size_t lowest = page_heap_list_of(max_size(least, 1));
    for (size_t index = LENGTH_LISTS; (index = occupied_below(heap, state, index)) >= lowest;)
        for (struct link *link = heap->lists[index][state].last, *newer,
                         *newest = heap->lists[index][state].first;
             link; link = newer) {
            newer = link == newest ? NULL : link->previous;
            if (only_idle && ((struct free_run *)link)->period == heap->period) break;
            if (!visit(heap, (struct run *)link, context)) return;
        }
}

void page_heap_pass_over(struct page_heap *heap, struct run *run) {
    struct list *list = &heap->lists[page_heap_list_of(run->pages)][run->state];
    list_remove(list, &run->link);
    list_push_front(list, &run->link);
}

/* Finding room */

static struct place best_fit(const struct page_heap *heap, unsigned state, size_t pages,
                             size_t alignment) {
    if (load_relaxed(&heap->free[state]) < pages) return (struct place){0};
    size_t index = page_heap_list_of(pages);
    for (; (index = next_bit(heap->occupied[state], index, LENGTH_LISTS)) < LENGTH_LISTS; index++) {
        struct link *link = heap->lists[index][state].first;
        for (unsigned probes = 0; link && probes < PROBES; link = link->next, probes++) {
            struct run *run = (struct run *)link;
            size_t first = align_up(run_first(run), alignment);
            if (first + pages <= run_end(run)) return (struct place){run, first};
        }
    }
    return (struct place){0};
}

/* Extends a run upwards over its free neighbours, and then downwards, until the request fits. */
static struct place fit_around(const struct page_heap *heap, struct run *run, size_t pages,
                               size_t alignment, unsigned states) {
    size_t end = run_end(run), first = align_up(run_first(run), alignment);
    for (unsigned probes = 0; first + pages > end && probes < PROBES; probes++) {
        struct run *next = page_heap_neighbour(heap, end, states);
        if (!next) break;
        end = run_end(next);
    }
    first = min_size(first, align_down(excess_over(end, pages), alignment));
    for (unsigned probes = 0; run && first < run_first(run); probes++)
        run = probes < PROBES ? page_heap_neighbour(heap, run_first(run) - 1, states) : NULL;
    while (run && first >= run_end(run)) run = page_run(run_end(run));
    return (struct place){run, first};
}

/* Tries the longest runs, which save the most page faults. */
static struct place fit_around_any(const struct page_heap *heap, unsigned state, size_t pages,
                                   size_t alignment, unsigned states) {
    unsigned probes = 0;
    for (size_t index = LENGTH_LISTS; (index = occupied_below(heap, state, index));)
        for (struct link *link = heap->lists[index][state].first; link; link = link->next) {
            struct place place = fit_around(heap, (struct run *)link, pages, alignment, states);
            if (place.run || ++probes == PROBES) return place;
        }
    return (struct place){0};
}

static NOINLINE struct place find_slow(const struct page_heap *heap, size_t pages, size_t alignment,
                                       unsigned states) {
    struct place place = {0};
    if (states & USED_RUNS) place = best_fit(heap, RUN_MUZZY, pages, alignment);
    for (unsigned state = RUN_DIRTY; !place.run && state <= RUN_CLEAN; state++) {
        if (!(states >> state & 1) || !load_relaxed(&heap->free[state])) continue;
        if (state >= RUN_FRESH) place = best_fit(heap, state, pages, alignment);
        if (!place.run && state < RUN_CLEAN)
            place = fit_around_any(heap, state, pages, alignment, states);
    }
    return place;
}

struct place page_heap_find(const struct page_heap *heap, size_t pages, size_t alignment,
                            unsigned states) {
    struct place place = {0};
    if (states & USED_RUNS) place = best_fit(heap, RUN_DIRTY, pages, alignment);
    return likely(place.run) ? place : find_slow(heap, pages, alignment, states);
}

/* Cutting */

static struct run *extract(struct page_heap *heap, struct run *run, struct page_range range,
                           struct run **rest) {
    struct page_range before = {run_first(run), range.first}, after = {range.end, run_end(run)};
    delist(heap, run);
    set_range(run, range);
    page_mark(range.first, run, TAG_NONE);
    if (range_pages(before)) enlist(heap, page_heap_record(heap, before), run->state);
    *rest = range_pages(after) ? page_heap_record(heap, after) : NULL;
    if (*rest) enlist(heap, *rest, run->state);
    return run;
}

struct run *page_heap_extract(struct page_heap *heap, struct run *run, struct page_range range) {
    ASSERT(range.first >= run_first(run) && range.first < range.end && range.end <= run_end(run));
    struct run *rest;
    run = extract(heap, run, range, &rest);
    heap->lowest_used = min_size(heap->lowest_used, page_heap_used_pages(heap));
    return run;
}

static void widen(struct page_range *hull, struct page_range range) {
    *hull = (struct page_range){hull->end ? hull->first : range.first, range.end};
}

void page_heap_cut(struct page_heap *heap, struct place place, size_t pages, struct cut *cut) {
    size_t end = place.first + pages;
    *cut = (struct cut){0};
    for (struct run *run = place.run;; run = page_run(place.first)) {
        struct page_range part = {place.first, min_size(end, run_end(run))};
        if (run->state == RUN_CLEAN) widen(&cut->clean, part);
        if (USED_RUNS >> run->state & 1) widen(&cut->used, part);
        run = extract(heap, run, part, &cut->rest);
        if (cut->run) {
            cut->run->pages += run->pages;
            page_heap_forget(heap, run);
        } else {
            cut->run = run;
        }
        if ((place.first = part.end) == end) break;
    }
    cut->run->state = cut->used.end ? RUN_DIRTY : RUN_CLEAN;
    heap->lowest_used = min_size(heap->lowest_used, page_heap_used_pages(heap));
}
