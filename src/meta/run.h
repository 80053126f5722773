/* Pages, and runs of adjacent ones. */
#ifndef TARN_META_RUN_H
#define TARN_META_RUN_H

#include "base/bits.h"
#include "base/list.h"

#define PAGE_SHIFT 13
#define PAGE_BYTES ((size_t)1 << PAGE_SHIFT)

/* Address space is mapped, unmapped and given huge pages in aligned frames. */
#define HUGE_PAGE_BYTES (2 * MIB)
#define HUGE_PAGE_PAGES (HUGE_PAGE_BYTES / PAGE_BYTES)

/* The most that can be asked for, as a size or as an alignment. Their sum cannot overflow. */
#define RUN_MOST_BYTES (sizeof(void *) == 8 ? (size_t)((uint64_t)1 << 43) : PTRDIFF_MAX - 4 * MIB)

/* Every mapped page is in exactly one run, free or taken. A run's record has RUN_RECORD_SIZE bytes,
 * so whoever takes a run may extend this struct to that size, and use `link`. */
struct run {
    struct link link;
    char *start;
    uint32_t pages;
    uint32_t resident; /* of a free run: how many of its pages are */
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

#endif
