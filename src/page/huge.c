#include "page/huge.h"

#include "base/tuning.h"
#include "os/memory.h"

#define ZONE_PAGES (ZONE_BYTES / PAGE_BYTES)

/* In pages. Only the pool's lock holder writes the first three. */
static struct {
    _Atomic size_t mapped;
    _Atomic size_t lowest, highest; /* all that was ever mapped lies between these */
    _Atomic size_t base;            /* where the heap would like to start, or 0 */
    _Atomic size_t first_gap;       /* a hint: everything from `base` up to here is mapped */
    _Atomic size_t seams;
    _Atomic unsigned mappers; /* threads that are mapping now */
} space;

static _Atomic uint8_t *flags_of(size_t page) {
    return &page_leaf(page)->huge_pages[page % LEAF_PAGES / HUGE_PAGE_PAGES];
}

static size_t bytes_of(struct page_range range) { return range_pages(range) * PAGE_BYTES; }

/* The end of the huge pages from `first` on that have this flag, or that lack it. */
static size_t stretch_end(size_t first, size_t end, unsigned flag, bool set) {
    while (first < end && !(huge_flags(first) & flag) != set) first += HUGE_PAGE_PAGES;
    return first;
}

/* Seams */

size_t huge_seams(void) { return load_relaxed(&space.seams); }

bool huge_seams_allow(size_t more) {
    return huge_seams() + more <= FREE_SEAMS + huge_mapped_pages() / ZONE_PAGES / 2;
}

void huge_count_seams(ptrdiff_t change) { atomic_fetch_add(&space.seams, (size_t)change); }

/* Neighbours that change at the same moment can leave a flag wrong until the next change there. */
static void update_seam(size_t page) {
    if (!page_has_leaf(page)) return;
    unsigned flags = huge_flags(page);
    bool seam = (flags ^ huge_flags(page - 1)) & (HUGE_MAPPED | HUGE_ADVISED);
    if (seam == !!(flags & HUGE_SEAM)) return;
    huge_count_seams(atomic_fetch_xor(flags_of(page), HUGE_SEAM) & HUGE_SEAM ? -1 : 1);
}

static void change_flags(struct page_range range, unsigned flags, bool set) {
    for (size_t page = range.first; page < range.end; page += HUGE_PAGE_PAGES) {
        if (set)
            atomic_fetch_or(flags_of(page), (uint8_t)flags);
        else
            atomic_fetch_and(flags_of(page), (uint8_t)~flags);
        update_seam(page);
    }
    update_seam(range.end);
}

/* Mapping */

static struct page_range cover(size_t first, size_t pages) {
    struct page_range range = {first, first + pages};
    if (page_map_cover(range)) return range;
    os_unmap(page_address(first), bytes_of(range));
    return (struct page_range){0};
}

struct page_range huge_map_at(size_t first, size_t pages) {
    pages = align_up(pages, HUGE_PAGE_PAGES);
    return os_map_at(page_address(first), pages * PAGE_BYTES) ? cover(first, pages)
                                                              : (struct page_range){0};
}

static size_t find_first_gap(void) {
    size_t none = 0, base = load_relaxed(&space.base);
    if (!base) {
        base = align_down(page_of(os_open_space()), HUGE_PAGE_PAGES);
        if (!base) return 0;
        if (!atomic_compare_exchange_strong(&space.base, &none, base)) base = none;
    }
    size_t hint = load_relaxed(&space.first_gap);
    size_t gap = stretch_end(max_size(hint, base), SIZE_MAX, HUGE_MAPPED, true);
    atomic_compare_exchange_strong(&space.first_gap, &hint, gap);
    return gap;
}

/* Fills the lowest gap that is large enough, with up to `wanted` pages. The kernel decides between
 * two threads that want the same one. */
static struct page_range map_in_gap(size_t needed, size_t wanted) {
    enum { ATTEMPTS = 4 };
    size_t first = find_first_gap();
    for (unsigned attempts = 0; first && attempts < ATTEMPTS;) {
        if (first + wanted > SIZE_MAX / PAGE_BYTES) break;
        size_t known = clamp_size(load_relaxed(&space.highest), first, first + wanted);
        size_t end = stretch_end(first, known, HUGE_MAPPED, false);
        if (end == known) end = first + wanted;
        if (end - first >= needed) {
            struct page_range range = huge_map_at(first, end - first);
            if (range.end) return range;
            attempts++;
        }
        first = stretch_end(end, SIZE_MAX, HUGE_MAPPED, true);
    }
    return (struct page_range){0};
}

static struct page_range map_anywhere(size_t needed, size_t wanted) {
    for (;; wanted = needed) {
        struct page_range range = map_in_gap(needed, wanted);
        if (range.end) return range;
        /* The system maps downwards, so a remainder would never join the next mapping. */
        wanted -= wanted % needed;
        void *start = os_map(wanted * PAGE_BYTES, HUGE_PAGE_BYTES);
        if (start) return cover(page_of(start), wanted);
        if (wanted == needed) return range;
    }
}

/* The first of several threads maps ahead for all. */
struct page_range huge_map(size_t pages) {
    size_t needed = align_up(pages, HUGE_PAGE_PAGES);
    size_t step = align_up(clamp_size(huge_mapped_pages() / 4, 1, ZONE_PAGES), HUGE_PAGE_PAGES);
    bool first = !atomic_fetch_add(&space.mappers, 1);
    struct page_range range = map_anywhere(needed, first ? max_size(needed, step) : needed);
    atomic_fetch_sub(&space.mappers, 1);
    return range;
}

void huge_reset_in_child(void) { store_relaxed(&space.mappers, 0); }

void huge_publish(struct page_range range, bool mapped) {
    change_flags(range, mapped ? HUGE_MAPPED : HUGE_MAPPED | HUGE_ADVISED | HUGE_BACKED, mapped);
    add_relaxed(&space.mapped, mapped ? range_pages(range) : -range_pages(range));
    size_t highest = load_relaxed(&space.highest), lowest = load_relaxed(&space.lowest);
    store_relaxed(&space.lowest, highest ? min_size(lowest, range.first) : range.first);
    store_relaxed(&space.highest, max_size(highest, range.end));
}

bool huge_unmap(struct page_range range) {
    page_map_forget(range);
    if (!os_unmap(page_address(range.first), bytes_of(range))) {
        os_advise_huge(page_address(range.first), bytes_of(range), false);
        return false;
    }
    size_t hint = load_relaxed(&space.first_gap);
    while (range.first >= load_relaxed(&space.base) && range.first < hint &&
           !atomic_compare_exchange_weak(&space.first_gap, &hint, range.first))
        continue;
    return true;
}

size_t huge_next_mapped(size_t page) {
    size_t highest = load_relaxed(&space.highest);
    page = max_size(page, load_relaxed(&space.lowest));
    while (page < highest && !page_is_mapped(page))
        page = align_up(page + 1, page_has_leaf(page) ? HUGE_PAGE_PAGES : LEAF_PAGES);
    return page < highest ? page : 0;
}

size_t huge_mapped_pages(void) { return load_relaxed(&space.mapped); }

/* Advice. The flag is set after the kernel is told, and cleared before, so if two threads cross,
 * the kernel never has advice that the flag denies. */

/* Larger huge pages, as go with larger OS pages, would cost too much memory. */
bool huge_pages_exist(void) {
    static _Atomic size_t size_plus_one;
    if (!load_relaxed(&size_plus_one)) store_relaxed(&size_plus_one, os_huge_page_size() + 1);
    return load_relaxed(&size_plus_one) == HUGE_PAGE_BYTES + 1;
}

/* From every huge page that the range touches, and from their zones if seams are many. */
static void withdraw(struct page_range range) {
    size_t first = align_down(range.first, HUGE_PAGE_PAGES);
    if (!range_pages(range) || stretch_end(first, range.end, HUGE_ADVISED, false) >= range.end)
        return;
    size_t granule = huge_seams_allow(FREE_SEAMS / 2) ? HUGE_PAGE_PAGES : ZONE_PAGES;
    size_t end = align_up(range.end, granule);
    for (size_t page = align_down(first, granule); page < end; page += HUGE_PAGE_PAGES) {
        struct page_range advised = {page, stretch_end(page, end, HUGE_ADVISED, true)};
        if (!range_pages(advised)) continue;
        change_flags(advised, HUGE_ADVISED, false);
        os_advise_huge(page_address(page), bytes_of(advised), false);
        page = advised.end;
    }
}

static bool advise(struct page_range range) {
    size_t first = stretch_end(range.first, range.end, HUGE_ADVISED, true);
    if (first < range.end) {
        size_t size = (range.end - first) * PAGE_BYTES;
        bool adjoins = (huge_flags(first - 1) | huge_flags(range.end)) & HUGE_ADVISED;
        if (!(adjoins || huge_seams_allow(2)) || !os_advise_huge(page_address(first), size, true))
            return false;
        /* Purging piecemeal leaves an empty page table, which would keep a huge page out. */
        os_purge(page_address(first), size);
    }
    change_flags(range, HUGE_ADVISED | HUGE_BACKED, true);
    return true;
}

bool huge_prepare(struct page_range range, bool huge) {
    struct page_range whole = range_inner(range, HUGE_PAGE_PAGES);
    if (!huge || !range_pages(whole)) {
        withdraw(range);
        return false;
    }
    withdraw((struct page_range){range.first, whole.first});
    withdraw((struct page_range){whole.end, range.end});
    if (advise(whole)) return true;
    withdraw(whole);
    return false;
}

/* Purging */

/* `free_page` is an OS page that the caller holds. */
static void split(char *free_page) {
    size_t page = page_of(free_page);
    withdraw((struct page_range){page, page + 1});
    if (!(huge_flags(page) & HUGE_BACKED)) return;
    os_split_huge_page(free_page);
    atomic_fetch_and(flags_of(page), (uint8_t)~HUGE_BACKED);
}

bool huge_purge(char *start, size_t size, bool lazily) {
    char *end = (char *)align_down((uintptr_t)start + size, os_page_size);
    start = (char *)align_up((uintptr_t)start, os_page_size);
    if (start >= end) return true;
    if ((uintptr_t)start % HUGE_PAGE_BYTES) split(start);
    if ((uintptr_t)end % HUGE_PAGE_BYTES) split(end - os_page_size);
    if (!(lazily ? os_purge_lazily : os_purge)(start, (size_t)(end - start))) return false;
    struct page_range range = {pages_for((uintptr_t)start), page_of(end)};
    range = range_inner(range, HUGE_PAGE_PAGES);
    if (!lazily && range_pages(range)) change_flags(range, HUGE_BACKED, false);
    return true;
}

/* The target has the source's advice after a move, which may not be what the flags say. */
bool huge_move(char *from, char *to, size_t size) {
    struct page_range target = {page_of(to), page_of(to + size)};
    if (!os_move(from, to, size)) return false;
    change_flags(target, HUGE_ADVISED, false);
    if (huge_pages_exist()) change_flags(target, HUGE_BACKED, true);
    os_advise_huge(to, size, false);
    return true;
}
