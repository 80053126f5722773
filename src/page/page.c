/* Handing out runs and taking them back. */
#include "page/page.h"

#include "base/tuning.h"
#include "os/memory.h"
#include "os/message.h"
#include "page/clear.h"
#include "page/huge.h"
#include "page/purge.h"

/* A search for a run looks in at most so many other heaps, unless memory has run out. */
enum { HEAPS_PROBED = 8 };

struct page_settings page_settings = {.retain = RETAIN_AUTOMATIC};
_Atomic size_t page_growth;

static _Atomic size_t purged_inside; /* bytes */
static _Atomic size_t admitted;      /* pages that the limit has let through, and not yet taken */
static _Atomic size_t opening;       /* pages on their way to become fresh runs */

struct request {
    size_t pages, alignment;
    unsigned flags;
    bool huge;          /* it may have new huge pages */
    bool lacks_records; /* so more pages would not help */
    size_t charge;      /* its part of `admitted` */
    struct cut cut;
};

static unsigned shard_heaps;

void pages_start(unsigned shards) {
    shard_heaps = shards;
    for (unsigned i = 0; i <= shards; i++) {
        unsigned number = i < shards ? i : POOL_HEAP;
        page_heaps[number].number = number;
        page_heaps[number].lock.rank = RANK_PAGE_HEAP;
    }
}

/* The limit */

struct page_counts page_counts(void) {
    struct page_counts counts = {.limit = load_relaxed(&page_settings.limit)};
    EACH_PAGE_HEAP(heap) {
        counts.taken += load_relaxed(&heap->taken);
        counts.dirty += page_heap_used_pages(heap) + load_relaxed(&heap->free[RUN_FRESH]);
    }
    counts.held = excess_over(counts.taken, load_relaxed(&purged_inside) / PAGE_BYTES);
    counts.resident = counts.held + counts.dirty;
    return counts;
}

bool page_limit_allows(size_t pages) {
    size_t limit = load_relaxed(&page_settings.limit);
    if (likely(!limit)) return true;
    pages += atomic_load(&admitted);
    return page_counts().held + pages <= limit;
}

static void discharge(struct request *request) {
    if (unlikely(request->charge)) atomic_fetch_sub(&admitted, request->charge);
    request->charge = 0;
}

/* Another request counts twice for a moment, and may yet fail. So one that does not fit only
 * because of such others waits for them. */
static NOINLINE bool admit_under_limit(struct request *request) {
    for (unsigned waits = 0; waits < 2 * LOCK_SPINS; waits++) {
        struct page_counts counts = page_counts();
        if (counts.limit && counts.held + request->pages > counts.limit) break;
        atomic_fetch_add(&admitted, request->charge = request->pages);
        if (page_limit_allows(0)) return true;
        discharge(request);
        waits < LOCK_SPINS ? cpu_relax() : os_sleep(1);
    }
    return false;
}

static bool admit(struct request *request) {
    return likely(!load_relaxed(&page_settings.limit)) || admit_under_limit(request);
}

size_t page_set_limit(size_t bytes) {
    size_t pages = bytes ? max_size(bytes / PAGE_BYTES, 1) : 0;
    return atomic_exchange(&page_settings.limit, pages) * PAGE_BYTES;
}

/* Taking */

/* Unlocks a heap after pages came back or became resident, and now and then looks at the limits. */
static void unlock_after_traffic(struct page_heap *heap, size_t pages) {
    bool due = (heap->traffic += pages) >= PURGE_STEP / PAGE_BYTES;
    if (due) heap->traffic = 0;
    page_heap_unlock(heap);
    if (unlikely(due)) purge_surplus();
}

static void note_growth(size_t pages) {
    static THREAD_LOCAL size_t unreported;
    purge_note_needed(pages);
    if ((unreported += pages) < PURGE_STEP / PAGE_BYTES) return;
    atomic_fetch_add_explicit(&page_growth, unreported, memory_order_relaxed);
    unreported = 0;
}

/* The rests of huge pages may fit no request, as between lazy runs. They must not pile up. */
static bool may_leave_a_rest(const struct page_heap *heap) {
    return load_relaxed(&heap->free[RUN_FRESH]) <= 2 * HUGE_PAGE_PAGES;
}

/* A run that ends in a clean huge page takes the rest of it along, until the kernel has been told.
 * That rest then serves later requests as a fresh run. */
static NOINLINE void finish_clean(struct page_heap *heap, struct request *request) {
    struct page_range clean = request->cut.clean;
    struct page_range tail = {clean.end, align_up(clean.end, HUGE_PAGE_PAGES)};
    struct run *rest = request->cut.rest;
    bool extends = request->huge && clean.end == run_end(request->cut.run) && range_pages(tail) &&
                   clean.first + HUGE_PAGE_PAGES <= tail.end && rest && run_end(rest) >= tail.end &&
                   range_pages(request->cut.used) + range_pages(clean) <= request->pages &&
                   may_leave_a_rest(heap);
    rest = extends ? page_heap_extract(heap, rest, tail) : NULL;
    if (rest) clean.end = tail.end;
    size_t traffic = range_pages(clean);
    note_growth(traffic);
    page_heap_unlock(heap);

    bool huge = huge_prepare(clean, request->huge);
    if (request->flags & PAGE_PREFAULT && !huge && request->pages < HUGE_PAGE_PAGES &&
        PAGE_BYTES % os_page_size == 0)
        os_prefault(page_address(clean.first), range_pages(request->cut.clean) * PAGE_BYTES);

    lock_acquire(&heap->lock);
    if (rest) page_heap_insert(heap, rest, huge ? RUN_FRESH : RUN_CLEAN);
    unlock_after_traffic(heap, traffic);
}

/* Takes the request's pages from a place in a locked heap, and unlocks it. */
static void claim_and_unlock(struct page_heap *heap, struct place place, struct request *request) {
    page_heap_cut(heap, place, request->pages, &request->cut);
    add_relaxed(&heap->taken, request->pages);
    discharge(request);
    heap->traffic = excess_over(heap->traffic, range_pages(request->cut.used));
    if (likely(!request->cut.clean.end))
        page_heap_unlock(heap);
    else
        finish_clean(heap, request);
}

static bool take_from(struct page_heap *heap, struct request *request, unsigned states) {
    struct place place = {0};
    request->lacks_records = !page_heap_lock(heap);
    if (!request->lacks_records)
        place = page_heap_find(heap, request->pages, request->alignment, states);
    if (place.run)
        claim_and_unlock(heap, place, request);
    else
        page_heap_unlock(heap);
    return place.run;
}

/* Uses the resident pages of other heaps before the process grows. The run goes back to its own. */
static bool take_from_others(struct page_heap *own, struct request *request, unsigned states) {
    static THREAD_LOCAL struct page_heap *last;
    struct page_heap *heap = last;
    for (unsigned probes = 0; probes < HEAPS_PROBED; probes++) {
        if (heap && heap != own) {
            size_t pages = states == FRESH_RUNS ? load_relaxed(&heap->free[RUN_FRESH])
                                                : page_heap_used_pages(heap);
            if (pages >= 2 * request->pages && take_from(heap, request, states)) break;
        }
        heap = page_heap_after(heap);
        if (heap == last) break;
    }
    last = heap;
    return request->cut.run;
}

/* Small shards share one partly used huge page, and each has its own once the heap is large. */
static bool has_many_fresh_pages(void) {
    size_t fresh = load_relaxed(&opening), taken = 0;
    EACH_PAGE_HEAP(heap) {
        fresh += load_relaxed(&heap->free[RUN_FRESH]);
        taken += load_relaxed(&heap->taken);
    }
    return fresh > taken / 32;
}

/* Adds pages that were just mapped to the pool, or unmaps them again. */
static bool accept_mapping(struct page_range range) {
    if (!range.end) return false;
    bool possible = page_heap_lock(page_pool());
    if (possible) {
        huge_publish(range, true);
        page_heap_insert(page_pool(), page_heap_record(page_pool(), range), RUN_CLEAN);
    }
    page_heap_unlock(page_pool());
    if (!possible) huge_unmap(range);
    return possible;
}

/* Moves whole huge pages in these states from the pool to a shard's heap. */
static bool refill(struct page_heap *heap, size_t pages, unsigned states, bool huge) {
    struct cut cut = {0};
    struct place place = {0};
    if (page_heap_lock(page_pool()))
        place = page_heap_find(page_pool(), pages, HUGE_PAGE_PAGES, states);
    if (place.run) page_heap_cut(page_pool(), place, pages, &cut);
    page_heap_unlock(page_pool());
    if (!cut.run) return false;

    enum run_state state = RUN_DIRTY;
    if (!cut.used.end) state = huge_prepare(run_range(cut.run), huge) ? RUN_FRESH : RUN_CLEAN;
    if (state == RUN_FRESH) note_growth(pages);
    lock_acquire(&heap->lock);
    page_heap_insert(heap, cut.run, state);
    unlock_after_traffic(heap, state == RUN_FRESH ? pages : 0);
    return true;
}

/* The whole huge pages in which a request is sure to fit. */
static size_t whole_pages_for(const struct request *request) {
    return align_up(request->pages + excess_over(request->alignment, HUGE_PAGE_PAGES),
                    HUGE_PAGE_PAGES);
}

/* Small pages cost nothing until they are touched, so a shard takes more of those as it grows. */
static bool grow_heap(struct page_heap *heap, const struct request *request) {
    size_t needed = whole_pages_for(request);
    if (heap_revive(heap)) return true;
    if (heap == page_pool()) return accept_mapping(huge_map(needed));
    size_t step = min_size(load_relaxed(&heap->taken) / 4, ZONE_BYTES / 2 / PAGE_BYTES);
    size_t wanted = request->huge ? needed : max_size(needed, align_down(step, HUGE_PAGE_PAGES));
    if (refill(heap, wanted, CLEAN_RUNS, request->huge)) return true;
    if (wanted > needed && refill(heap, needed, CLEAN_RUNS, false)) return true;
    return heap_revive(page_pool()) || accept_mapping(huge_map(needed));
}

static bool shuns_huge_pages(unsigned flags) {
    return flags & PAGE_LAZY && load_relaxed(&page_settings.huge_pages) != HUGE_PAGES_ON;
}

static bool may_be_huge(size_t pages, unsigned flags) {
    if (load_relaxed(&page_settings.huge_pages) == HUGE_PAGES_OFF || shuns_huge_pages(flags))
        return false;
    return page_counts().held + pages >= HUGE_PAGE_LEAST_HEAP / PAGE_BYTES && huge_pages_exist();
}

/* Clean holes between a shard's runs cost page faults and can only get small pages, so requests
 * pass them by for dirty pages elsewhere, or for a new huge page. But that spreads the heap, so
 * once the holes are a good part of it they come first. */
static bool has_many_holes(const struct page_heap *heap) {
    size_t holes = load_relaxed(&heap->free[RUN_CLEAN]) + load_relaxed(&heap->free[RUN_EXCLUDED]);
    return heap != page_pool() && holes > 2 * HUGE_PAGE_PAGES + load_relaxed(&heap->taken) / 2;
}

static NOINLINE void take_slow(struct page_heap *heap, struct request *request, unsigned resident) {
    size_t whole = whole_pages_for(request);
    if (request->lacks_records) heap = page_pool();
    bool in_shard = heap != page_pool();
    if (has_many_holes(heap)) {
        if (request->flags & PAGE_RESIDENT_ONLY || take_from(heap, request, resident | CLEAN_RUNS))
            return;
        if (heap_revive(heap) && take_from(heap, request, resident | CLEAN_RUNS)) return;
    }
    if (in_shard && page_heap_used_pages(page_pool()) >= whole &&
        refill(heap, whole, USED_RUNS, false) && take_from(heap, request, resident))
        return;
    if (take_from_others(heap, request, USED_RUNS) || request->flags & PAGE_RESIDENT_ONLY) return;
    bool frugal = resident & FRESH_RUNS && has_many_fresh_pages();
    if (frugal && take_from_others(heap, request, FRESH_RUNS)) return;

    /* Threads that run dry together must not open a huge page each, unless the heap is large. */
    bool crowded = frugal && in_shard && load_relaxed(&opening) > page_counts().taken / 4;
    request->huge = !crowded && (!in_shard || may_leave_a_rest(heap)) &&
                    may_be_huge(request->pages, request->flags);
    if (request->huge && in_shard && huge_seams_allow(2)) {
        atomic_fetch_add(&opening, whole);
        if (!refill(heap, whole, CLEAN_RUNS, true) && accept_mapping(huge_map(whole)))
            refill(heap, whole, CLEAN_RUNS, true);
        atomic_fetch_sub(&opening, whole);
        if (take_from(heap, request, resident | FRESH_RUNS)) return;
    }
    unsigned states = resident | CLEAN_RUNS | (request->huge ? FRESH_RUNS : 0);
    do {
        if (take_from(heap, request, states)) return;
    } while (!request->lacks_records && grow_heap(heap, request));

    EACH_PAGE_HEAP(other) {
        heap_revive(other);
        if (take_from(other, request, USABLE_RUNS)) return;
    }
}

/* A long run that may hardly be touched is cheaper to purge than to look through. */
static void make_zero(struct run *run, struct page_range used, unsigned flags) {
    char *start = page_address(used.first);
    size_t size = range_pages(used) * PAGE_BYTES;
    bool purges = flags & PAGE_LAZY && size >= LEAST_UNMAPPED &&
                  load_relaxed(&page_settings.retain) == RETAIN_AUTOMATIC;
    if (purges && huge_purge(start, size, false)) {
        huge_prepare(used, false);
        /* The ends may share a larger OS page with other runs. */
        size_t tail = (uintptr_t)(start + size) % os_page_size;
        page_clear(start, -(uintptr_t)start % os_page_size);
        page_clear(start + size - tail, tail);
    } else {
        page_clear(start, size);
    }
    run->state = RUN_CLEAN;
}

struct run *page_take(unsigned shard, size_t pages, size_t alignment, unsigned flags) {
    struct request request = {.pages = pages, .alignment = alignment, .flags = flags};
    size_t number = pages < HUGE_PAGE_PAGES && alignment < HUGE_PAGE_PAGES ? shard : POOL_HEAP;
    struct page_heap *heap = &page_heaps[number];

    unsigned resident = shuns_huge_pages(flags) ? USED_RUNS : USED_RUNS | FRESH_RUNS;
    if (admit(&request) && !take_from(heap, &request, resident))
        take_slow(heap, &request, resident);
    discharge(&request);
    if (flags & PAGE_ZEROED && request.cut.used.end)
        make_zero(request.cut.run, request.cut.used, flags);
    return request.cut.run;
}

/* Releasing */

/* The heap is locked. Huge pages that it can spare are added to the list. */
static void give_back(struct page_heap *heap, struct run *run, struct list *spared) {
    subtract_relaxed(&heap->taken, run->pages);
    run = page_heap_insert(heap, run, RUN_DIRTY);
    if (unlikely(run->pages >= HUGE_PAGE_PAGES) && (run = heap_spare_huge_pages(heap, run)))
        list_push_back(spared, &run->link);
}

static void finish_releasing(struct page_heap *heap, size_t pages, struct list *spared) {
    if (likely(!spared->first)) {
        unlock_after_traffic(heap, pages);
        return;
    }
    heap->traffic = 0;
    page_heap_unlock(heap);
    for (struct run *run; (run = list_pop(spared));) pool_accept(run);
    purge_surplus();
}

void page_release(struct run *run) {
    struct page_heap *heap = &page_heaps[run->heap];
    struct list spared = {0};
    size_t pages = run->pages;
    lock_acquire(&heap->lock);
    give_back(heap, run, &spared);
    finish_releasing(heap, pages, &spared);
}

void page_release_all(struct list *runs) {
    while (runs->first) {
        struct page_heap *heap = &page_heaps[((struct run *)runs->first)->heap];
        struct list spared = {0};
        size_t pages = 0;
        lock_acquire(&heap->lock);
        while (runs->first && ((struct run *)runs->first)->heap == heap->number) {
            struct run *run = list_pop(runs);
            pages += run->pages;
            give_back(heap, run, &spared);
        }
        finish_releasing(heap, pages, &spared);
    }
}

void page_release_purged(struct run *run) {
    bool aligned = ((uintptr_t)run->start | run_bytes(run)) % os_page_size == 0;
    if (!aligned || !huge_purge(run->start, run_bytes(run), false)) {
        page_release(run);
        return;
    }
    struct page_heap *heap = &page_heaps[run->heap];
    page_heap_lock(heap);
    subtract_relaxed(&heap->taken, run->pages);
    heap_accept_clean_and_unlock(heap, run);
}

/* Resizing */

/* Takes the pages after a run. If too few are free, `*edge` is set to where those end. */
static bool take_following(struct page_heap *heap, struct run *run, struct request *request,
                           size_t *edge) {
    size_t first = run_end(run), end = first;
    bool possible = page_heap_lock(heap);
    for (struct run *next; possible && end < first + request->pages; end = run_end(next))
        if (!(next = page_heap_neighbour(heap, end, USABLE_RUNS))) break;
    *edge = end;
    if (end < first + request->pages) {
        page_heap_unlock(heap);
        return false;
    }
    claim_and_unlock(heap, (struct place){page_run(first), first}, request);
    lock_acquire(&heap->lock);
    run->pages += request->cut.run->pages;
    page_heap_forget(heap, request->cut.run);
    page_heap_unlock(heap);
    return true;
}

static bool extend(struct page_heap *heap, struct run *run, size_t pages, unsigned flags) {
    struct request request = {.pages = pages - run->pages, .huge = may_be_huge(pages, flags)};
    size_t edge, end = run_first(run) + pages;
    bool done = admit(&request);
    if (done && !take_following(heap, run, &request, &edge))
        done = heap == page_pool() && edge % HUGE_PAGE_PAGES == 0 && !page_is_mapped(edge) &&
               accept_mapping(huge_map_at(edge, end - edge)) &&
               take_following(heap, run, &request, &edge);
    discharge(&request);
    return done;
}

bool page_resize(struct run *run, size_t pages, unsigned flags) {
    struct page_heap *heap = &page_heaps[run->heap];
    if (pages >= run->pages) return pages == run->pages || extend(heap, run, pages, flags);
    struct list spared = {0};
    size_t lost = run->pages - pages;
    bool possible = page_heap_lock(heap);
    if (possible) give_back(heap, run_split(heap, run, pages), &spared);
    finish_releasing(heap, possible ? lost : 0, &spared);
    return possible;
}

/* Inside taken runs */

bool page_purge_inside(char *start, size_t size) { return huge_purge(start, size, false); }

void page_note_purged_inside(size_t bytes) {
    atomic_fetch_add(&purged_inside, bytes);
    purge_note_purged(bytes / PAGE_BYTES);
}

void page_note_purged_gone(size_t bytes) { atomic_fetch_sub(&purged_inside, bytes); }

void page_note_refilled(size_t bytes) {
    page_note_purged_gone(bytes);
    note_growth(bytes / PAGE_BYTES);
}

/* The whole layer */

void pages_reset_in_child(void) {
    store_relaxed(&admitted, 0);
    store_relaxed(&opening, 0);
    huge_reset_in_child();
}

void page_each_run(void (*visit)(struct run *, void *context), void *context) {
    for (size_t page = 0; (page = huge_next_mapped(page));) {
        struct run *run = page_run(page);
        page = run_end(run);
        visit(run, context);
    }
}

void page_each_lock(void (*action)(struct lock *)) {
    for (unsigned shard = 0; shard < shard_heaps; shard++) action(&page_heaps[shard].lock);
    action(&page_pool()->lock);
}

size_t page_shared_acquisitions(void) {
    return load_relaxed(&page_pool()->lock.acquisitions) + load_relaxed(&purge_lock.acquisitions);
}
