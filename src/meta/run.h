/* Pages, and runs of adjacent ones. */
#ifndef TARN_META_RUN_H
#define TARN_META_RUN_H

#include "base/bits.h"
#include "base/list.h"

#define PAGE_SHIFT 13
#define PAGE_BYTES ((size_t)1 << PAGE_SHIFT)

/* Address space is mapped, unmapped and passed between page heaps in aligned pieces of this size,
 * whether or not the system backs them with huge pages. */
#define HUGE_PAGE_BYTES (2 * MIB)
#define HUGE_PAGE_PAGES (HUGE_PAGE_BYTES / PAGE_BYTES)

/* The most that can be asked for, as a size or as an alignment. Their sum cannot overflow. */
#define RUN_MOST_BYTES (sizeof(void *) == 8 ? (size_t)((uint64_t)1 << 42) : PTRDIFF_MAX - 4 * MIB)

/* What the memory of a free run is like. */
enum run_state {
    RUN_DIRTY,    /* used before, and resident */
    RUN_MUZZY,    /* used before, and resident until the system needs it */
    RUN_FRESH,    /* zero, and resident because it is the rest of a huge page */
    RUN_CLEAN,    /* zero, and not resident */
    RUN_EXCLUDED, /* clean, and left out of core dumps */
    RUN_STATES
};

/* Every mapped page is in exactly one run, free or taken. A run's record has RUN_RECORD_SIZE bytes,
 * so whoever takes a run may extend this struct to that size, and use `link` and `label`. */
struct run {
    struct link link;
    char *start;
    uint32_t pages;
    uint8_t heap; /* the number of the page heap that it goes back to */
    union {
        uint8_t state;  /* when it has just been taken: RUN_DIRTY, unless it is all zero */
        uint8_t colour; /* of a span: how many cache lines lie before its first block */
    };
    _Atomic uint16_t label;
};

enum { RUN_RECORD_SIZE = 128 };

/* A page's number is its address over PAGE_BYTES. A range of them excludes its `end`. */
struct page_range {
    size_t first, end;
};

static inline size_t page_of(const void *address) { return (uintptr_t)address >> PAGE_SHIFT; }
static inline char *page_address(size_t page) { return (char *)(page << PAGE_SHIFT); }
static inline size_t pages_for(size_t bytes) { return (bytes + PAGE_BYTES - 1) >> PAGE_SHIFT; }

static inline size_t run_first(const struct run *run) { return page_of(run->start); }
static inline size_t run_end(const struct run *run) { return run_first(run) + run->pages; }
static inline size_t run_bytes(const struct run *run) { return (size_t)run->pages << PAGE_SHIFT; }

static inline struct page_range run_range(const struct run *run) {
    return (struct page_range){run_first(run), run_end(run)};
}

static inline size_t range_pages(struct page_range range) {
    return excess_over(range.end, range.first);
}

/* The largest part that starts and ends at multiples of `granule`. It may be empty. */
static inline struct page_range range_inner(struct page_range range, size_t granule) {
    return (struct page_range){align_up(range.first, granule), align_down(range.end, granule)};
}

#endif
