/* Handing out runs and taking them back. */
#include "page/state.h"

#include "os/memory.h"
#include "page/density.h"
#include "page/frame.h"
#include "page/free_runs.h"
#include "page/resident.h"

#include <string.h>

/* A process stays on small pages until it holds this much, so that small ones stay small. */
#define SMALL_PROCESS_PAGES (7 * MIB / 2 / PAGE_BYTES)

#define SPARE_ADDRESS_PAGES (128 * MIB / PAGE_BYTES)

struct page_state page_state;
_Atomic size_t page_growth;

static bool within_limit(size_t more) {
    size_t limit = load_relaxed(&page_state.limit);
    return !limit || load_relaxed(&page_state.taken) + more <= limit;
}

/* Chooses the size of the OS pages behind these pages of a free run, which are about to be used. */
static void choose_os_pages(struct run *run, size_t first, size_t end, unsigned flags) {
    size_t resident = load_relaxed(&page_state.resident), small_end = first;
    size_t fresh = end - first - resident_count(first, end);
    if (!fresh || resident + fresh <= SMALL_PROCESS_PAGES || !frames_can_be_huge()) return;
    if (flags & PAGE_ONE_BLOCK) small_end += density_small_pages(end - first);
    if (small_end > first) {
        if (frame_state(first) != FRAME_HUGE_PAGE)
            density_note_small(small_end - first - resident_count(first, small_end));
        first = align_up(small_end, HUGE_PAGE_PAGES);
    }
    if (first < end) frames_prefer_huge(run, first, end);
}

/* Counts pages of a free run as resident, and with them the rest of any huge page they are on. */
static size_t make_resident(struct run *run, size_t first, size_t end, unsigned flags) {
    if (flags & PAGE_SPARSE)
        frames_forbid_huge(first, end);
    else if (!(flags & PAGE_FRUGAL))
        choose_os_pages(run, first, end, flags);
    if (frame_state(first) == FRAME_HUGE_PAGE)
        first = max_size(align_down(first, HUGE_PAGE_PAGES), run_first(run));
    if (frame_state(end - 1) == FRAME_HUGE_PAGE)
        end = min_size(align_up(end, HUGE_PAGE_PAGES), run_end(run));

    size_t fresh = resident_set(first, end);
    if (!fresh) return 0;
    if (!(flags & PAGE_SPARSE)) density_note_growth(fresh, flags & PAGE_ONE_BLOCK);
    free_runs_warm(run, fresh);
    add_relaxed(&page_state.resident, fresh);
    add_relaxed(&page_growth, fresh);
    return fresh;
}

static struct run *claim(struct run *run, size_t first, size_t end, unsigned flags) {
    bool ready = run->resident == run->pages && !(flags & PAGE_SPARSE);
    size_t fresh = ready ? 0 : make_resident(run, first, end, flags);
    run = free_runs_cut(run, first, end);
    add_relaxed(&page_state.taken, end - first);
    stock_note_taken(fresh);
    return run;
}

/* Holes between live runs can only be filled with small pages, which are slow to fault in and to
 * use. While addresses are plentiful, spans start a fresh frame instead. */
static struct run *find_fresh_frame(size_t pages, unsigned flags) {
    size_t resident = load_relaxed(&page_state.resident);
    if (flags & (PAGE_ONE_BLOCK | PAGE_SPARSE | PAGE_FRUGAL) || pages > HUGE_PAGE_PAGES / 8)
        return NULL;
    if (resident < 2 * SMALL_PROCESS_PAGES || !frames_can_be_huge()) return NULL;
    struct run *run = free_runs_find_cold(HUGE_PAGE_PAGES, HUGE_PAGE_PAGES);
    if (run || frames_mapped_pages() > 2 * resident + SPARE_ADDRESS_PAGES) return run;
    return os_addresses_are_plentiful() ? frames_map(HUGE_PAGE_PAGES) : NULL;
}

/* A free run with room for the request, or NULL. It may raise `*alignment`. */
static struct run *find_room(size_t pages, size_t *alignment, unsigned flags) {
    if (!within_limit(pages) || !free_runs_reserve()) return NULL;
    struct run *run = free_runs_find_warm(pages, *alignment);
    if (run || flags & PAGE_WARM_ONLY) return run;
    if (*alignment == 1 && (run = find_fresh_frame(pages, flags))) {
        *alignment = HUGE_PAGE_PAGES;
        return run;
    }
    run = free_runs_find_any(pages, *alignment);
    return run ? run : frames_map(pages + excess_over(*alignment, HUGE_PAGE_PAGES));
}

/* The stretch that is cleared unseen doubles for as long as OS pages turn out to be dirty. */
void page_clear(char *start, size_t size) {
    enum { STEP = 4 * KIB, LEAST_CHECKED = 128 * KIB };
    size_t stretch = size < LEAST_CHECKED ? size : STEP;
    for (size_t length; size; start += length, size -= length) {
        length = min_size(size, STEP);
        if (stretch < size && !start[0] && !memcmp(start, start + 1, length - 1)) {
            stretch = STEP;
            continue;
        }
        length = min_size(size, stretch);
        memset(start, 0, length);
        stretch *= 2;
    }
}

static void make_zero(struct page_range dirty, bool by_purging) {
    char *start = page_address(dirty.first), *end = page_address(dirty.end);
    char *inner_start = (char *)align_up((uintptr_t)start, os_page_size);
    char *inner_end = (char *)align_down((uintptr_t)end, os_page_size);
    if (by_purging && inner_start < inner_end &&
        os_purge(inner_start, (size_t)(inner_end - inner_start))) {
        memset(start, 0, (size_t)(inner_start - start));
        start = inner_end;
    }
    page_clear(start, (size_t)(end - start));
}

static void unlock_and_purge(bool surplus) {
    lock_release(&page_state.lock);
    if (surplus) stock_purge_surplus();
}

struct run *page_take(size_t pages, size_t alignment, unsigned flags) {
    struct page_range dirty = {0, 0};
    lock_acquire(&page_state.lock);
    struct run *run = find_room(pages, &alignment, flags);
    if (run) {
        size_t first = run_place(run, pages, alignment);
        if (flags & PAGE_ZEROED) dirty = resident_hull(first, first + pages);
        run = claim(run, first, first + pages, flags);
    }
    unlock_and_purge(stock_raises_peak());
    if (dirty.first < dirty.end) make_zero(dirty, flags & PAGE_SPARSE);
    return run;
}

void page_take_warm(size_t pages, size_t count, struct list *runs) {
    size_t alignment = 1;
    lock_acquire(&page_state.lock);
    for (struct run *run; count && (run = find_room(pages, &alignment, PAGE_WARM_ONLY)); count--) {
        size_t first = run_place(run, pages, 1);
        list_push_back(runs, &claim(run, first, first + pages, 0)->link);
    }
    lock_release(&page_state.lock);
}

/* Adds a taken run to the free ones. Returns true if there is a surplus to purge. */
static bool give_back(struct run *run) {
    size_t pages = run->pages;
    subtract_relaxed(&page_state.taken, pages);
    free_runs_insert(run);
    return stock_note_released(pages);
}

/* A run may have been hollowed and then written to, so none of it can be trusted to be zero. */
static void count_as_resident(struct run *run) {
    add_relaxed(&page_state.resident, resident_set(run_first(run), run_end(run)));
    run->resident = run->pages;
}

void page_release(struct run *run) {
    lock_acquire(&page_state.lock);
    count_as_resident(run);
    unlock_and_purge(give_back(run));
}

void page_release_all(struct list *runs) {
    if (!runs->first) return;
    bool surplus = false;
    lock_acquire(&page_state.lock);
    for (struct run *run; (run = list_pop(runs));) {
        count_as_resident(run);
        surplus = give_back(run);
    }
    unlock_and_purge(surplus);
}

void page_release_hollow(struct run *run) {
    bool aligned = ((uintptr_t)run->start | run_bytes(run)) % os_page_size == 0;
    bool purged = aligned && page_hollow(run->start, run_bytes(run));
    lock_acquire(&page_state.lock);
    run->resident = 0;
    if (!purged) count_as_resident(run);
    unlock_and_purge(give_back(run));
}

void page_refill(struct run *run) {
    lock_acquire(&page_state.lock);
    count_as_resident(run);
    lock_release(&page_state.lock);
}

static bool extend(struct run *run, size_t pages) {
    size_t first = run_end(run), end = run_first(run) + pages;
    if (!within_limit(end - first)) return false;
    struct run *next = page_tag(first) == TAG_FREE ? page_run(first) : NULL;
    size_t edge = next ? run_end(next) : first;
    if (edge < end)
        next = frame_state(edge) == FRAME_UNMAPPED ? frames_map_at(edge, end - edge) : NULL;
    if (!next) return false;
    run_forget(claim(next, first, end, PAGE_ONE_BLOCK));
    run->pages = (uint32_t)pages;
    return true;
}

bool page_resize(struct run *run, size_t pages) {
    if (pages == run->pages) return true;
    lock_acquire(&page_state.lock);
    bool possible = free_runs_reserve();
    if (possible && pages < run->pages) {
        struct run *rest = run_split(run, pages);
        count_as_resident(rest);
        unlock_and_purge(give_back(rest));
        return true;
    }
    possible = possible && extend(run, pages);
    lock_release(&page_state.lock);
    return possible;
}

/* Moves whole frames by remapping, which leaves the target with the source's advice. */
static bool move_frames(char *from, char *to, size_t bytes) {
    if ((uintptr_t)to % os_page_size || !os_move(from, to, bytes)) return false;
    os_advise_huge(to, bytes, false);
    lock_acquire(&page_state.lock);
    frames_forbid_huge(page_of(to), page_of(to + bytes));
    lock_release(&page_state.lock);
    return true;
}

void page_move(struct run *from, struct run *to, size_t bytes) {
    size_t head = min_size(-(uintptr_t)from->start % HUGE_PAGE_BYTES, bytes);
    size_t whole = align_down(bytes - head, HUGE_PAGE_BYTES), emptied = 0;
    char *source = from->start + head, *target = to->start + head;
    memcpy(to->start, from->start, head);
    if (whole && move_frames(source, target, whole)) emptied = whole;
    for (size_t done = emptied; done < whole; done += HUGE_PAGE_BYTES) {
        memcpy(target + done, source + done, HUGE_PAGE_BYTES);
        if (done == emptied && os_purge(source + done, HUGE_PAGE_BYTES)) emptied += HUGE_PAGE_BYTES;
    }
    memcpy(target + whole, source + whole, bytes - head - whole);

    lock_acquire(&page_state.lock);
    count_as_resident(from);
    size_t gone = resident_clear(page_of(source), page_of(source + emptied));
    from->resident -= (uint32_t)gone;
    subtract_relaxed(&page_state.resident, gone);
    unlock_and_purge(give_back(from));
}

size_t page_set_limit(size_t bytes) {
    return atomic_exchange(&page_state.limit, bytes ? max_size(bytes / PAGE_BYTES, 1) : 0) *
           PAGE_BYTES;
}

struct page_counts page_counts(void) {
    return (struct page_counts){.taken = load_relaxed(&page_state.taken),
                                .resident = load_relaxed(&page_state.resident),
                                .stock = load_relaxed(&free_runs_stock),
                                .limit = load_relaxed(&page_state.limit)};
}

size_t page_stock(void) { return load_relaxed(&free_runs_stock); }

size_t page_limit(void) { return load_relaxed(&page_state.limit); }

void page_each_run(void (*visit)(struct run *, void *context), void *context) {
    for (size_t page = 0; (page = frames_next_mapped(page));) {
        struct run *run = page_run(page);
        page = run_end(run);
        visit(run, context);
    }
}

void page_each_lock(void (*action)(struct lock *)) {
    action(&page_state.purge_lock);
    action(&page_state.lock);
}
