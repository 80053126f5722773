/* Giving pages back, without a thread.
 *
 * The stock is the free pages that are still resident. Whoever releases a run and finds the stock
 * above its allowance purges the surplus. The allowance starts small, rises by whatever is needed
 * again soon after being purged, and falls by whatever sits unused for a whole period. So a one-off
 * spike goes back at once, and a repeating one is paid for once.
 *
 * Whole frames go first: they keep their huge pages and take one call. Fragments are given some
 * time to merge into frames. */
#include "page/state.h"

#include "os/memory.h"
#include "page/frame.h"
#include "page/free_runs.h"
#include "page/resident.h"
#include "runtime/options.h"

#define BASE_ALLOWANCE (6 * MIB / PAGE_BYTES)
#define FRAGMENT_ALLOWANCE (16 * MIB / PAGE_BYTES)

/* Purged stretches this long are unmapped, which returns their page tables and their share of any
 * limit on address space. Each hole costs a kernel mapping. */
#define UNMAP_PAGES (32 * MIB / PAGE_BYTES)

/* In pages, under the page cache's lock. */
static struct {
    size_t raised;          /* the part of the allowance that was learnt */
    size_t recently_purged; /* and not yet needed again */
    size_t lowest;          /* the smallest stock of this period */
    size_t released;        /* since the last attempt to purge */
    size_t peak;            /* the most that was resident lately */
    size_t misfits;         /* what the next purge takes, whatever the allowance */
} stock;

/* What the stock may hold, if `extra` is allowed on top of the usual. */
static size_t allowance(size_t extra) {
    size_t taken = load_relaxed(&page_state.taken), limit = load_relaxed(&page_state.limit);
    /* A heap that has swung once is likely to swing further, for as long as it is in use. */
    size_t learnt = stock.raised + min_size(3 * stock.raised, taken);
    size_t pages = options.retain == RETAIN_AUTOMATIC ? BASE_ALLOWANCE + taken / 8 + learnt + extra
                                                      : options.retain / PAGE_BYTES;
    return limit ? min_size(pages, excess_over(limit, taken)) : pages;
}

/* A request for twice all that was purged is growth, as of an array that doubles, and no repeat. */
void stock_note_taken(size_t fresh) {
    size_t purged = stock.recently_purged,
           regretted = fresh / 2 < purged ? min_size(fresh, purged) : 0;
    stock.recently_purged -= regretted;
    stock.raised += regretted;
    stock.lowest = min_size(stock.lowest, page_stock());
}

bool stock_raises_peak(void) {
    size_t resident = load_relaxed(&page_state.resident);
    if (likely(resident <= stock.peak) || options.retain != RETAIN_AUTOMATIC) return false;
    size_t bearable = BASE_ALLOWANCE + FRAGMENT_ALLOWANCE + load_relaxed(&page_state.taken) / 4;
    stock.misfits = min_size(resident - stock.peak, excess_over(page_stock(), bearable));
    stock.peak = resident - stock.misfits;
    return stock.misfits;
}

bool stock_note_released(size_t pages) {
    size_t allowed = allowance(0);
    stock.released += pages;
    return page_stock() > allowed && stock.released >= min_size(allowed / 2, HUGE_PAGE_PAGES);
}

enum victims { ANY_RUNS, IDLE_RUNS };

struct harvest {
    enum victims victims;
    size_t granule; /* pieces start and end at multiples of this many pages */
    size_t wanted;
    struct list pieces;
};

static void forbid_huge_at_edges(size_t first, size_t end) {
    if (first % HUGE_PAGE_PAGES) frames_forbid_huge(first, first + 1);
    if (end % HUGE_PAGE_PAGES) frames_forbid_huge(end - 1, end);
}

/* Cuts from the high end of a run's resident pages, since requests are placed at the low end. */
static bool harvest_run(struct run *run, void *context) {
    struct harvest *harvest = context;
    size_t granule = harvest->granule;
    size_t first = align_up(run_first(run), granule), end = align_down(run_end(run), granule);
    if (first >= end || (harvest->victims == IDLE_RUNS && !run_is_idle(run))) return true;
    struct page_range hull = resident_hull(first, end);
    if (hull.first == hull.end) return true;
    if (!free_runs_reserve()) return false;

    end = align_up(hull.end, granule);
    first = align_down(max_size(hull.first, excess_over(end, harvest->wanted)), granule);
    forbid_huge_at_edges(first, end);
    struct run *piece = free_runs_cut(run, first, end);
    list_push_back(&harvest->pieces, &piece->link);
    harvest->wanted = excess_over(harvest->wanted, piece->resident);
    return harvest->wanted > 0;
}

/* Unmaps the first long stretch of this free run in which nothing is resident. */
static void unmap_if_long(struct run *run) {
    if (run->pages - run->resident < UNMAP_PAGES) return;
    for (size_t first = run_first(run), end = run_end(run); first < end;) {
        size_t resident = resident_first(first, end);
        if (resident - first >= UNMAP_PAGES) {
            frames_unmap(run, first, resident);
            return;
        }
        first = align_up(resident + 1, HUGE_PAGE_PAGES);
    }
}

/* Purges about `wanted` pages, and returns how many. The caller holds both locks. The page cache's
 * is released meanwhile, with the pieces out of everyone's reach. */
static size_t purge_once(size_t wanted, size_t granule, enum victims victims) {
    struct harvest harvest = {.victims = victims, .granule = granule, .wanted = wanted};
    free_runs_each(true, granule / 8, harvest_run, &harvest);
    if (!harvest.pieces.first) return 0;

    struct list purged = {0}, refused = {0};
    lock_release(&page_state.lock);
    for (struct run *piece; (piece = list_pop(&harvest.pieces));) {
        bool done = os_purge(piece->start, run_bytes(piece));
        list_push_back(done ? &purged : &refused, &piece->link);
    }
    lock_acquire(&page_state.lock);

    size_t total = 0;
    for (struct run *piece; (piece = list_pop(&refused));) free_runs_insert(piece);
    for (struct run *piece; (piece = list_pop(&purged));) {
        total += resident_clear(run_first(piece), run_end(piece));
        piece->resident = 0;
        unmap_if_long(free_runs_insert(piece));
    }
    subtract_relaxed(&page_state.resident, total);
    stock.lowest = min_size(stock.lowest, page_stock());
    return total;
}

static size_t os_page_granule(void) { return pages_for(os_page_size); }

static size_t purge_down_to(size_t target, size_t granule, enum victims victims) {
    size_t wanted = excess_over(page_stock(), target), total = 0, purged = 1;
    while (total < wanted && purged) total += purged = purge_once(wanted - total, granule, victims);
    return total;
}

static void lock_both(void) { page_each_lock(lock_acquire); }
static void unlock_both(void) { page_each_lock(lock_release); }

void stock_purge_surplus(void) {
    lock_both();
    stock.released = 0;
    size_t fitting = excess_over(page_stock(), stock.misfits);
    stock.misfits = 0;
    size_t purged = purge_down_to(min_size(allowance(0), fitting), HUGE_PAGE_PAGES, ANY_RUNS);
    purged += purge_down_to(allowance(FRAGMENT_ALLOWANCE), os_page_granule(), ANY_RUNS);
    stock.recently_purged += purged;

    /* Locked pages cannot be purged. Count them as wanted, rather than try at every release. */
    if (!purged) stock.raised += excess_over(page_stock(), allowance(FRAGMENT_ALLOWANCE));
    unlock_both();
}

static size_t purge_frames_first(size_t target, enum victims victims) {
    size_t purged = purge_down_to(target, HUGE_PAGE_PAGES, victims);
    return purged + purge_down_to(target, os_page_granule(), victims);
}

void page_decay(unsigned periods) {
    lock_both();
    stock.recently_purged = periods > 1 ? 0 : stock.recently_purged / 2;
    size_t idle = stock.lowest, needed = excess_over(page_stock(), idle);
    stock.raised -= min_size(idle, excess_over(stock.raised, needed));
    size_t target = max_size(allowance(0), needed);
    size_t purged = purge_frames_first(target, IDLE_RUNS);
    purged += purge_frames_first(target, ANY_RUNS);
    stock.recently_purged += purged;
    free_runs_begin_period();
    stock.lowest = page_stock();
    stock.peak = load_relaxed(&page_state.resident);
    unlock_both();
}

static bool unmap_run(struct run *run, void *total) {
    size_t resident = frames_unmap(run, run_first(run), run_end(run));
    subtract_relaxed(&page_state.resident, resident);
    *(size_t *)total += resident;
    return true;
}

size_t page_trim(void) {
    lock_both();
    size_t total = purge_down_to(0, os_page_granule(), ANY_RUNS);
    /* What is still resident is locked, and can only be unmapped. */
    free_runs_each(true, 2 * HUGE_PAGE_PAGES, unmap_run, &total);
    stock.raised = stock.recently_purged = stock.lowest = stock.peak = 0;
    unlock_both();
    return total * PAGE_BYTES;
}

void page_unmap_free(void) {
    size_t total = 0;
    lock_both();
    free_runs_each(true, 1, unmap_run, &total);
    free_runs_each(false, HUGE_PAGE_PAGES, unmap_run, &total);
    stock.lowest = 0;
    unlock_both();
}

size_t page_hollow(char *start, size_t size) {
    char *end = (char *)align_down((uintptr_t)start + size, os_page_size);
    start = (char *)align_up((uintptr_t)start, os_page_size);
    if (start >= end) return 0;

    lock_acquire(&page_state.lock);
    frames_forbid_huge(page_of(start), page_of(end - 1) + 1);
    size_t first = pages_for((uintptr_t)start);
    subtract_relaxed(&page_state.resident, resident_clear(first, page_of(end)));
    lock_release(&page_state.lock);
    return os_purge(start, (size_t)(end - start)) ? (size_t)(end - start) : 0;
}
