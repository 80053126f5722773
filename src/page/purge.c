/* Every purge works the same way: it takes runs out of a heap under its lock, makes the system
 * calls without it, and puts them back in their new state. Whole huge pages go first, since they
 * stay whole and take one call. */
#include "page/purge.h"

#include "base/tuning.h"
#include "os/memory.h"
#include "page/huge.h"
#include "page/page.h"

#define PAGES(bytes) ((bytes) / PAGE_BYTES)

/* So many runs are taken out at a time, which bounds how long a heap's lock is held. */
enum { BATCH_RUNS = 64 };

struct lock purge_lock = {.rank = RANK_PURGE};

/* In pages. Threads that cross may lose an update, which only makes the limit learn more slowly. */
static struct {
    _Atomic size_t retained;        /* what has been needed again soon after a purge */
    _Atomic size_t trough;          /* what was held when that was purged */
    _Atomic size_t recently_purged; /* and not yet needed again */
    _Atomic size_t held_at_purge;   /* the least since `recently_purged` was 0 */
    _Atomic size_t peak;            /* the most that was resident lately */
    _Atomic size_t stuck;           /* what the system would not purge, as it is locked */
} learnt;

/* Learning */

void purge_note_purged(size_t pages) {
    if (!pages) return;
    size_t held = page_counts().held, before = load_relaxed(&learnt.recently_purged);
    store_relaxed(&learnt.held_at_purge,
                  before ? min_size(held, load_relaxed(&learnt.held_at_purge)) : held);
    store_relaxed(&learnt.recently_purged, before + pages);
}

/* A request for twice all that was purged is growth, as of an array that doubles, and no repeat. */
void purge_note_needed(size_t pages) {
    size_t purged = load_relaxed(&learnt.recently_purged);
    if (pages / 2 >= purged) return;
    pages = min_size(pages, purged);
    store_relaxed(&learnt.recently_purged, purged - pages);
    add_relaxed(&learnt.retained, pages);
    store_relaxed(&learnt.trough, load_relaxed(&learnt.held_at_purge));
}

/* A heap that has swung once is likely to swing further. But one that falls far below the trough of
 * its swings has ended the work that they were part of. */
size_t purge_retained(size_t held) {
    size_t retain = load_relaxed(&page_settings.retain), retained = load_relaxed(&learnt.retained);
    if (retain != RETAIN_AUTOMATIC) return PAGES(retain);
    size_t level = 2 * held + PAGES(DIRTY_FLOOR), trough = load_relaxed(&learnt.trough);
    if (level < trough) retained = (size_t)((uint64_t)retained * level / trough * level / trough);
    return retained + min_size(retained, held);
}

bool purge_sees_collapse(size_t held) {
    return load_relaxed(&learnt.recently_purged) > held + PAGES(DIRTY_FLOOR);
}

/* Passing runs on */

struct run *heap_spare_huge_pages(struct page_heap *heap, struct run *run) {
    struct page_range whole = range_inner(run_range(run), HUGE_PAGE_PAGES);
    size_t pages = range_pages(whole);
    if (run->state == RUN_DIRTY) /* a shard that hovers about a boundary keeps what it will need */
        pages =
            min_size(pages, align_down(excess_over(page_heap_used_pages(heap), PAGES(PURGE_STEP)),
                                       HUGE_PAGE_PAGES));
    if (heap == page_pool() || !pages || !page_heap_can_cut(heap)) return NULL;
    return page_heap_extract(heap, run, (struct page_range){whole.end - pages, whole.end});
}

/* Takes whole huge pages of a free run of the pool out of the heap, or returns NULL. */
static struct run *withdraw_for_unmapping(struct run *run, size_t least, size_t most,
                                          bool at_any_cost) {
    struct page_range whole = range_inner(run_range(run), HUGE_PAGE_PAGES);
    if (range_pages(whole) < least || !page_heap_can_cut(page_pool())) return NULL;
    whole.first = align_down(whole.end - min_size(range_pages(whole), most), HUGE_PAGE_PAGES);
    bool cheap = !page_is_mapped(whole.first - 1) || !page_is_mapped(whole.end) ||
                 range_pages(whole) >= 2 * PAGES(ZONE_BYTES) || huge_seams_allow(FREE_SEAMS / 2);
    if (!cheap && !at_any_cost) return NULL;
    run = page_heap_extract(page_pool(), run, whole);
    huge_publish(whole, false);
    return run;
}

/* Returns how many pages have gone. */
static size_t unmap(struct run *run) {
    size_t gone = huge_unmap(run_range(run)) ? run->pages : 0;
    lock_acquire(&page_pool()->lock);
    if (gone) {
        page_heap_forget(page_pool(), run);
    } else {
        huge_publish(run_range(run), true);
        page_heap_insert(page_pool(), run, run->state);
    }
    page_heap_unlock(page_pool());
    return gone;
}

/* Puts a run in a locked heap. What should then leave that heap is added to the list. */
static void accept(struct page_heap *heap, struct run *run, enum run_state state,
                   struct list *leaving) {
    run = page_heap_insert(heap, run, state);
    if (heap != page_pool())
        run = state <= RUN_CLEAN ? heap_spare_huge_pages(heap, run) : NULL;
    else
        run = state == RUN_CLEAN
                  ? withdraw_for_unmapping(run, PAGES(LEAST_UNMAPPED), SIZE_MAX, false)
                  : NULL;
    if (run) list_push_back(leaving, &run->link);
}

static void unlock_and_pass_on(struct page_heap *heap, struct list *leaving) {
    page_heap_unlock(heap);
    for (struct run *run; (run = list_pop(leaving));)
        heap == page_pool() ? (void)unmap(run) : pool_accept(run);
}

static void accept_and_unlock(struct page_heap *heap, struct run *run, enum run_state state) {
    struct list leaving = {0};
    accept(heap, run, state, &leaving);
    unlock_and_pass_on(heap, &leaving);
}

void pool_accept(struct run *run) {
    page_heap_lock(page_pool());
    accept_and_unlock(page_pool(), run, run->state);
}

void heap_accept_clean_and_unlock(struct page_heap *heap, struct run *run) {
    accept_and_unlock(heap, run, RUN_CLEAN);
}

/* Changing the state of runs */

struct sweep {
    enum run_state from, to;
    size_t granule; /* pieces start and end at multiples of this many pages */
    size_t least;   /* and are at least this long */
    bool only_idle;
    size_t wanted, count;
    struct list pieces;
};

/* Cuts from the high end of a run, since requests are placed at the low end. */
static bool collect(struct page_heap *heap, struct run *run, void *context) {
    struct sweep *sweep = context;
    struct page_range range = range_inner(run_range(run), sweep->granule);
    if (range_pages(range) < max_size(sweep->least, 1)) {
        page_heap_pass_over(heap, run);
        return ++sweep->count < 4 * BATCH_RUNS;
    }
    size_t pages = min_size(range_pages(range), max_size(sweep->wanted, sweep->least));
    size_t edge = sweep->from == RUN_DIRTY ? HUGE_PAGE_PAGES : sweep->granule;
    range.first = max_size(range.first, align_down(range.end - pages, edge));
    if (range_pages(range) < run->pages && !page_heap_can_cut(heap)) return false;
    if (sweep->to == RUN_EXCLUDED) {
        bool is_long = range_pages(range) >= PAGES(LONG_EXCLUDED);
        if (!huge_seams_allow(2) && !(is_long && huge_seams() < SEAMS_FOR_LONG_EXCLUDED))
            return false;
        huge_count_seams(2);
    }
    list_push_back(&sweep->pieces, &page_heap_extract(heap, run, range)->link);
    sweep->wanted = excess_over(sweep->wanted, range_pages(range));
    return sweep->wanted && (sweep->count += 4) < 4 * BATCH_RUNS;
}

static bool convert(struct run *run, enum run_state to) {
    if (to != RUN_EXCLUDED && run->state != RUN_EXCLUDED)
        return huge_purge(run->start, run_bytes(run), to == RUN_MUZZY);
    bool done = os_exclude_from_dumps(run->start, run_bytes(run), to == RUN_EXCLUDED);
    /* The kernel may have got half way, and no live block must ever be left out. */
    if (!done && to == RUN_EXCLUDED)
        done = !os_exclude_from_dumps(run->start, run_bytes(run), false);
    if (done != (to == RUN_EXCLUDED)) huge_count_seams(-2);
    return done;
}

/* One locked page fails a whole call, so what is refused is tried again in halves. */
static bool halve(struct page_heap *heap, struct run *run, struct list *pieces) {
    size_t middle = align_up(run_first(run) + run->pages / 2, HUGE_PAGE_PAGES);
    if (middle >= run_end(run)) middle -= HUGE_PAGE_PAGES;
    if (middle <= run_first(run) || run->state > RUN_FRESH) return false;
    bool possible = page_heap_lock(heap);
    struct run *rest = possible ? run_split(heap, run, middle - run_first(run)) : NULL;
    page_heap_unlock(heap);
    if (!rest) return false;
    rest->state = run->state;
    list_push_front(pieces, &rest->link);
    list_push_front(pieces, &run->link);
    return true;
}

struct clearance {
    size_t wanted;
    bool desperate;
    struct list leaving;
};

static bool clear_out(struct page_heap *heap, struct run *run, void *context) {
    struct clearance *clearance = context;
    struct page_range whole = range_inner(run_range(run), HUGE_PAGE_PAGES);
    if (!range_pages(whole) || !page_heap_can_cut(heap)) return page_heap_can_cut(heap);
    run = heap == page_pool() ? withdraw_for_unmapping(run, HUGE_PAGE_PAGES, clearance->wanted,
                                                       clearance->desperate)
                              : page_heap_extract(heap, run, whole);
    if (!run) return true;
    list_push_back(&clearance->leaving, &run->link);
    clearance->wanted = excess_over(clearance->wanted, run->pages);
    return clearance->wanted;
}

/* Locked pages cannot be purged, but the pool can unmap whole huge pages of them. */
static size_t unmap_locked(enum run_state state, size_t wanted) {
    struct clearance clearance = {.wanted = wanted};
    size_t total = 0;
    page_heap_lock(page_pool());
    page_heap_each(page_pool(), state, HUGE_PAGE_PAGES, false, clear_out, &clearance);
    page_heap_unlock(page_pool());
    for (struct run *run; (run = list_pop(&clearance.leaving));) total += unmap(run);
    return total;
}

/* Converts about `sweep.wanted` pages of one heap, and returns how many. Runs that the system
 * refuses stay out until the end, so that each is tried once. */
static size_t sweep_heap(struct page_heap *heap, struct sweep sweep) {
    struct list refused = {0}, leaving = {0};
    size_t wanted = min_size(sweep.wanted, load_relaxed(&heap->free[sweep.from]));
    size_t total = 0, stuck = 0;
    if (!(sweep.wanted = wanted)) return 0;
    for (page_heap_lock(heap); sweep.wanted; page_heap_lock(heap)) {
        struct list done = {0};
        sweep.count = 0;
        page_heap_each(heap, sweep.from, max_size(sweep.granule, sweep.least), sweep.only_idle,
                       collect, &sweep);
        if (!sweep.pieces.first) break;
        page_heap_unlock(heap);
        for (struct run *run; (run = list_pop(&sweep.pieces));) {
            if (convert(run, sweep.to)) {
                list_push_back(&done, &run->link);
            } else if (!halve(heap, run, &sweep.pieces)) {
                list_push_back(&refused, &run->link);
                stuck += run->pages;
                sweep.wanted += run->pages;
            }
        }
        page_heap_lock(heap);
        for (struct run *run; (run = list_pop(&done));) {
            total += run->pages;
            if (sweep.from == RUN_EXCLUDED)
                page_heap_insert(heap, run, sweep.to);
            else
                accept(heap, run, sweep.to, &leaving);
        }
        unlock_and_pass_on(heap, &leaving);
    }
    for (struct run *run; (run = list_pop(&refused));) page_heap_insert(heap, run, sweep.from);
    page_heap_unlock(heap);

    if (stuck && total < wanted && heap == page_pool() && sweep.from <= RUN_FRESH &&
        sweep.to == RUN_CLEAN) {
        size_t gone = unmap_locked(sweep.from, wanted - total);
        total += gone;
        if (gone) stuck = 0;
    }

    /* If all of the heap is locked, the next attempt waits until twice as much is free. */
    if (sweep.from < RUN_FRESH) raise_to(&learnt.stuck, total ? stuck : 2 * stuck);
    return total;
}

static size_t os_page_granule(void) { return pages_for(os_page_size); }

static struct sweep purging(enum run_state from, size_t wanted) {
    return (struct sweep){
        .from = from, .to = RUN_CLEAN, .granule = os_page_granule(), .wanted = wanted};
}

bool heap_revive(struct page_heap *heap) {
    return sweep_heap(heap, purging(RUN_EXCLUDED, SIZE_MAX));
}

/* Purges muzzy pages before dirty ones, since those are older. */
static size_t purge_used(struct page_heap *heap, size_t wanted, size_t granule, bool only_idle) {
    size_t total = 0;
    for (int state = RUN_MUZZY; state >= RUN_DIRTY; state--) {
        struct sweep sweep = purging((enum run_state)state, excess_over(wanted, total));
        sweep.granule = granule;
        sweep.only_idle = only_idle;
        total += sweep_heap(heap, sweep);
    }
    return total;
}

/* The surplus */

static size_t pages_in_state(enum run_state state) {
    size_t pages = 0;
    EACH_PAGE_HEAP(heap) pages += load_relaxed(&heap->free[state]);
    return pages;
}

/* In pages: what is to be purged as whole huge pages, what is to be purged in any form, and what is
 * to become muzzy. */
struct surplus {
    size_t whole, any, firm;
};

static struct surplus find_surplus(void) {
    struct page_counts counts = page_counts();
    size_t stuck = load_relaxed(&learnt.stuck),
           dirty = excess_over(pages_in_state(RUN_DIRTY), stuck);
    size_t used = dirty + pages_in_state(RUN_MUZZY), allowed = purge_retained(counts.held);
    size_t fragments = 0, misfits = 0, firm = 0;
    if (load_relaxed(&page_settings.retain) == RETAIN_AUTOMATIC) {
        bool collapsing = purge_sees_collapse(counts.held);
        allowed += collapsing ? counts.held / 32 : PAGES(DIRTY_FLOOR) + counts.held / 8;
        fragments = collapsing ? 0 : min_size(counts.held / 2, PAGES(MOST_DIRTY_FRAGMENTS));
        firm = excess_over(dirty, PAGES(MOST_DIRTY_FIRMLY) + counts.held / 2);

        /* At a new peak, many free pages have just been of no use. */
        misfits = min_size(excess_over(counts.resident, load_relaxed(&learnt.peak)),
                           excess_over(used, 2 * PAGES(DIRTY_FLOOR) + counts.held / 4));
        if (counts.resident - misfits > load_relaxed(&learnt.peak))
            store_relaxed(&learnt.peak, counts.resident - misfits);
    }
    size_t room = counts.limit ? excess_over(counts.limit, counts.held) : SIZE_MAX;
    size_t any = max_size(excess_over(used, min_size(allowed + fragments, room)), misfits);
    return (struct surplus){max_size(excess_over(used, allowed), any), any, firm};
}

/* Each heap gives its part of `wanted`, by its part of all that there is. */
static size_t share_of(size_t wanted, size_t own, size_t all) {
    return all ? (size_t)(((uint64_t)wanted * own + all - 1) / all) : 0;
}

static size_t remove_surplus(struct surplus surplus) {
    size_t purged = purge_used(page_pool(), surplus.whole, HUGE_PAGE_PAGES, false);
    size_t left = excess_over(surplus.any, purged), used = 0;
    EACH_PAGE_HEAP(heap) used += page_heap_used_pages(heap);
    EACH_PAGE_HEAP(heap)
    purged += purge_used(heap, share_of(left, page_heap_used_pages(heap), used), os_page_granule(),
                         false);
    purge_note_purged(purged);
    size_t held = page_counts().held;
    if (purge_sees_collapse(held) && purge_retained(held) < PAGES(DIRTY_FLOOR))
        EACH_PAGE_HEAP(heap) sweep_heap(heap, purging(RUN_FRESH, SIZE_MAX));

    struct sweep sweep = purging(RUN_DIRTY, surplus.firm ? find_surplus().firm : 0);
    sweep.to = RUN_MUZZY;
    sweep.granule = HUGE_PAGE_PAGES;
    size_t wanted = sweep.wanted, softened = sweep_heap(page_pool(), sweep);
    sweep.granule = os_page_granule();
    left = excess_over(wanted, softened + PAGES(MOST_DIRTY_FRAGMENTS) / 2);
    EACH_PAGE_HEAP(heap) {
        sweep.wanted = share_of(left, load_relaxed(&heap->free[RUN_DIRTY]), used);
        softened += sweep_heap(heap, sweep);
    }
    return purged + softened;
}

static bool is_worth_a_lock(struct surplus surplus) {
    bool pool_has_some = page_heap_used_pages(page_pool()) >= HUGE_PAGE_PAGES;
    return surplus.any || (surplus.whole && pool_has_some) ||
           surplus.firm > (load_relaxed(&page_pool()->free[RUN_DIRTY]) >= HUGE_PAGE_PAGES
                               ? 0
                               : PAGES(MOST_DIRTY_FRAGMENTS) / 2);
}

/* It looks again after each round, for threads that found the lock taken meanwhile. They may be
 * asleep by now, so a large surplus is worth more rounds. */
void purge_surplus(void) {
    enum { ROUNDS = 4, MOST_ROUNDS = 32 };
    for (unsigned round = 0; round < MOST_ROUNDS; round++) {
        struct surplus surplus = find_surplus();
        if (round >= ROUNDS && surplus.whole + surplus.firm < PAGES(DIRTY_FLOOR)) return;
        if (!is_worth_a_lock(surplus) || !lock_try(&purge_lock)) return;
        size_t removed = remove_surplus(surplus);
        lock_release(&purge_lock);
        if (!removed) return;
    }
}

/* By the clock */

/* Returns how many dirty and muzzy pages the heap has not needed in the period that ends. */
static size_t idle_pages(struct page_heap *heap, unsigned periods) {
    lock_acquire(&heap->lock);
    size_t idle = periods > 1 ? page_heap_used_pages(heap) : heap->lowest_used;
    heap->period += periods > 1;
    lock_release(&heap->lock);
    return idle;
}

void purge_idle(unsigned periods) {
    if (!lock_try(&purge_lock)) return;
    bool automatic = load_relaxed(&page_settings.retain) == RETAIN_AUTOMATIC;
    size_t idle[PAGE_HEAPS] = {0}, all_idle = 0, used = 0, purged = 0;
    EACH_PAGE_HEAP(heap) {
        all_idle += idle[heap->number] = idle_pages(heap, periods);
        used += page_heap_used_pages(heap);
    }
    size_t needed = excess_over(used, all_idle), retained = load_relaxed(&learnt.retained);
    store_relaxed(&learnt.retained, retained - min_size(all_idle, excess_over(retained, needed)));
    if (periods > 1) store_relaxed(&learnt.retained, 0);
    store_relaxed(&learnt.recently_purged,
                  periods > 1 ? 0 : load_relaxed(&learnt.recently_purged) / 2);
    store_relaxed(&learnt.stuck, 0);

    size_t wanted = automatic ? min_size(all_idle, excess_over(used, PAGES(DIRTY_FLOOR))) : 0;
    EACH_PAGE_HEAP(heap) {
        size_t own = share_of(wanted, idle[heap->number], all_idle);
        size_t done = purge_used(heap, own, os_page_granule(), true);
        purged += done + purge_used(heap, excess_over(own, done), HUGE_PAGE_PAGES, false);
        struct sweep fresh = purging(RUN_FRESH, automatic ? SIZE_MAX : 0);
        fresh.only_idle = true;
        sweep_heap(heap, fresh);

        lock_acquire(&heap->lock);
        heap->period++;
        heap->lowest_used = page_heap_used_pages(heap);
        lock_release(&heap->lock);
    }
    purge_note_purged(purged);
    store_relaxed(&learnt.peak, page_counts().resident);
    lock_release(&purge_lock);
    purge_surplus();
}

/* On request */

/* Sends a shard's whole huge pages to the pool, or unmaps the pool's. Those that are still dirty
 * are locked, and unmapping is the only way to give them back. */
static void clear_heap(struct page_heap *heap, bool desperate) {
    for (size_t before = SIZE_MAX;;) {
        struct clearance clearance = {.wanted = SIZE_MAX, .desperate = desperate};
        page_heap_lock(heap);
        size_t left = load_relaxed(&heap->free[RUN_CLEAN]) + load_relaxed(&heap->free[RUN_DIRTY]);
        if (left < before) {
            page_heap_each(heap, RUN_CLEAN, HUGE_PAGE_PAGES, false, clear_out, &clearance);
            page_heap_each(heap, RUN_DIRTY, HUGE_PAGE_PAGES, false, clear_out, &clearance);
        }
        bool more = clearance.leaving.first && !page_heap_can_cut(heap);
        unlock_and_pass_on(heap, &clearance.leaving);
        if (!more) return;
        before = left;
    }
}

size_t purge_all(bool desperate) {
    lock_acquire(&purge_lock);
    size_t total = 0;
    EACH_PAGE_HEAP(heap) {
        if (desperate || page_heap_used_pages(heap)) heap_revive(heap); /* so that runs can merge */
        total += purge_used(heap, SIZE_MAX, os_page_granule(), false);
        total += sweep_heap(heap, purging(RUN_FRESH, SIZE_MAX));
        if (heap != page_pool()) clear_heap(heap, desperate);
    }
    total += purge_used(page_pool(), SIZE_MAX, os_page_granule(), false);
    size_t locked = load_relaxed(&page_pool()->free[RUN_DIRTY]);
    clear_heap(page_pool(), desperate);
    total += excess_over(locked, load_relaxed(&page_pool()->free[RUN_DIRTY]));

    struct sweep excluding = purging(RUN_CLEAN, desperate ? 0 : SIZE_MAX);
    excluding.to = RUN_EXCLUDED;
    excluding.least = PAGES(LEAST_EXCLUDED);
    EACH_PAGE_HEAP(heap) sweep_heap(heap, excluding);

    store_relaxed(&learnt.retained, 0);
    store_relaxed(&learnt.recently_purged, 0);
    store_relaxed(&learnt.peak, 0);
    store_relaxed(&learnt.stuck, pages_in_state(RUN_DIRTY));
    lock_release(&purge_lock);
    return total * PAGE_BYTES;
}
