#include "page/free_runs.h"

#include "meta/metadata.h"
#include "meta/page_map.h"
#include "page/resident.h"

/* Lists are exact up to 2 * STEPS pages, and then divide each doubling into STEPS. */
enum { STEP_SHIFT = 4, STEPS = 1 << STEP_SHIFT, LISTS = 512 };
_Static_assert((32 - STEP_SHIFT + 1) * STEPS <= LISTS, "any 32-bit count has a list");

/* Walking whole lists for a fit would be quadratic. */
enum { PROBES = 8 };

enum { RECORDS_NEEDED = 3, RECORDS_KEPT = 64 };

static struct shelf {
    uint64_t occupied[LISTS / 64];
    struct list lists[LISTS];
} cold_runs, warm_runs;

struct free_run {
    struct run run;
    unsigned period; /* in which it last changed */
};

static unsigned period;

static struct list spare_records;
static size_t spare_count;

_Atomic size_t free_runs_stock;

bool free_runs_reserve(void) {
    for (; spare_count < RECORDS_NEEDED; spare_count++) {
        struct run *record = metadata_allocate(RUN_RECORD_SIZE, METADATA_SHARED);
        if (!record) return false;
        list_push_front(&spare_records, &record->link);
    }
    return true;
}

static struct run *run_create(size_t first, size_t end, size_t resident) {
    struct run *run = list_pop(&spare_records);
    spare_count--;
    run->start = page_address(first);
    run->pages = (uint32_t)(end - first);
    run->resident = (uint32_t)resident;
    return run;
}

void run_forget(struct run *run) {
    if (spare_count == RECORDS_KEPT) {
        metadata_free(run, RUN_RECORD_SIZE);
        return;
    }
    list_push_front(&spare_records, &run->link);
    spare_count++;
}

struct run *run_split(struct run *run, size_t pages) {
    struct run *rest = run_create(run_first(run) + pages, run_end(run), 0);
    run->pages = (uint32_t)pages;
    return rest;
}

static size_t list_index(size_t pages) {
    unsigned shift = highest_bit(pages | STEPS) - STEP_SHIFT;
    return (pages >> shift) + (size_t)shift * STEPS;
}

/* The first occupied list from `index` up, or LISTS. */
static size_t occupied_from(const struct shelf *shelf, size_t index) {
    for (; index < LISTS; index = align_down(index, 64) + 64) {
        uint64_t bits = shelf->occupied[index / 64] >> index % 64;
        if (bits) return index + lowest_bit(bits);
    }
    return LISTS;
}

/* The last occupied list below `index`, or 0, which no run is ever on. */
static size_t occupied_below(const struct shelf *shelf, size_t index) {
    while (index) {
        size_t base = align_down(index - 1, 64);
        uint64_t bits = shelf->occupied[base / 64] & bit_range(0, index - base);
        if (bits) return base + highest_bit(bits);
        index = base;
    }
    return 0;
}

static struct shelf *shelf_of(const struct run *run) {
    return run->resident ? &warm_runs : &cold_runs;
}

static size_t index_of(const struct run *run) {
    return list_index(run->resident ? run->resident : run->pages);
}

static void enlist(struct run *run) {
    struct shelf *shelf = shelf_of(run);
    size_t index = index_of(run);
    ((struct free_run *)run)->period = period;
    list_push_front(&shelf->lists[index], &run->link);
    shelf->occupied[index / 64] |= (uint64_t)1 << index % 64;
    add_relaxed(&free_runs_stock, run->resident);
    page_mark(run_first(run), run, TAG_FREE);
    page_mark(run_end(run) - 1, run, TAG_FREE);
}

static void delist(struct run *run) {
    struct shelf *shelf = shelf_of(run);
    size_t index = index_of(run);
    list_remove(&shelf->lists[index], &run->link);
    if (!shelf->lists[index].first) shelf->occupied[index / 64] &= ~((uint64_t)1 << index % 64);
    subtract_relaxed(&free_runs_stock, run->resident);
    page_mark(run_first(run), run, TAG_NONE);
    page_mark(run_end(run) - 1, run, TAG_NONE);
}

static void absorb_if_free(struct run *run, size_t page) {
    if (page_tag(page) != TAG_FREE) return;
    struct run *neighbour = page_run(page);
    if (neighbour->pages > UINT32_MAX - run->pages) return;
    delist(neighbour);
    if (neighbour->start < run->start) run->start = neighbour->start;
    run->pages += neighbour->pages;
    run->resident += neighbour->resident;
    run_forget(neighbour);
}

struct run *free_runs_insert(struct run *run) {
    absorb_if_free(run, run_first(run) - 1);
    absorb_if_free(run, run_end(run));
    enlist(run);
    return run;
}

struct run *free_runs_create(size_t first, size_t end) {
    return free_runs_insert(run_create(first, end, 0));
}

static size_t resident_within(const struct run *run, size_t first, size_t end) {
    if (run->resident == run->pages) return end - first;
    return run->resident ? resident_count(first, end) : 0;
}

struct run *free_runs_cut(struct run *run, size_t first, size_t end) {
    size_t before = resident_within(run, run_first(run), first);
    size_t inside = resident_within(run, first, end);
    delist(run);
    if (first > run_first(run)) enlist(run_create(run_first(run), first, before));
    if (end < run_end(run)) enlist(run_create(end, run_end(run), run->resident - before - inside));
    run->start = page_address(first);
    run->pages = (uint32_t)(end - first);
    run->resident = (uint32_t)inside;
    page_mark(first, run, TAG_NONE);
    return run;
}

void free_runs_warm(struct run *run, size_t pages) {
    delist(run);
    run->resident += (uint32_t)pages;
    enlist(run);
}

static bool run_fits(const struct run *run, size_t pages, size_t alignment) {
    return align_up(run_first(run), alignment) + pages <= run_end(run);
}

size_t run_place(const struct run *run, size_t pages, size_t alignment) {
    if (!run_fits(run, pages, alignment)) return 0;
    size_t first = run_first(run), end = run_end(run);
    if (run->resident && run->resident < run->pages) first = resident_first(first, end);
    return min_size(align_up(first, alignment), align_down(end - pages, alignment));
}

static struct run *probe(const struct list *list, size_t pages, size_t alignment) {
    struct link *link = list->first;
    for (unsigned probes = 0; link && probes < PROBES; link = link->next, probes++)
        if (run_fits((struct run *)link, pages, alignment)) return (struct run *)link;
    return NULL;
}

static struct run *best_fit(const struct shelf *shelf, size_t pages, size_t alignment) {
    size_t index = list_index(pages);
    for (; (index = occupied_from(shelf, index)) < LISTS; index++) {
        struct run *run = probe(&shelf->lists[index], pages, alignment);
        if (run) return run;
    }
    return NULL;
}

struct run *free_runs_find_warm(size_t pages, size_t alignment) {
    return best_fit(&warm_runs, pages, alignment);
}

struct run *free_runs_find_cold(size_t pages, size_t alignment) {
    return best_fit(&cold_runs, pages, alignment);
}

struct run *free_runs_find_any(size_t pages, size_t alignment) {
    struct run *run = best_fit(&warm_runs, pages, alignment);
    size_t index = list_index(pages);
    while (!run && (index = occupied_below(&warm_runs, index)))
        run = probe(&warm_runs.lists[index], pages, alignment);
    return run ? run : free_runs_find_cold(pages, alignment);
}

void free_runs_begin_period(void) { period++; }

bool run_is_idle(const struct run *run) { return ((const struct free_run *)run)->period != period; }

void free_runs_each(bool warm, size_t least, bool (*visit)(struct run *, void *context),
                    void *context) {
    const struct shelf *shelf = warm ? &warm_runs : &cold_runs;
    size_t lowest = list_index(max_size(least, 1));
    for (size_t index = LISTS; (index = occupied_below(shelf, index)) >= lowest;) {
        for (struct link *link = shelf->lists[index].first, *next; link; link = next) {
            next = link->next;
            if (!visit((struct run *)link, context)) return;
        }
    }
}
