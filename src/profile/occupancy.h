/* How much of a stretch of the heap is in memory, and how much of that is in use. The kernel is
 * asked, since the page cache does not know which pages the program has touched. The world is
 * stopped. */
#ifndef TARN_PROFILE_OCCUPANCY_H
#define TARN_PROFILE_OCCUPANCY_H

#include "central/recut.h"

enum { WINDOW_OS_PAGES = HUGE_PAGE_BYTES / (4 * KIB) };

/* The kernel's last answer, which serves a whole huge page. All zeroes has none. */
struct window {
    uintptr_t start, end;
    bool all_resident;
    unsigned char pages[WINDOW_OS_PAGES];
};

/* A large cache takes no lock, so a large block may be cached at one look and whole at the next. */
enum run_use { USE_FREE, USE_CACHED, USE_SPAN, USE_POOL, USE_WHOLE };
enum run_use run_use(const struct run *run);

/* The class of one of malloc's spans, and 0 for any other run. */
size_t run_class(const struct run *run);

/* The class that a live block of one of malloc's spans was allocated from. A survivor keeps its own
 * when the span is cut again. */
size_t block_class(const struct span *span, const void *block);

/* In bytes. A block in a thread's cache is taken, as far as its span knows. */
struct occupancy {
    size_t resident, taken;
    enum run_use use; /* that `taken` follows from */
};

/* Of a run, or of the part of it between two addresses. */
struct occupancy occupancy_of(struct window *window, const struct run *run);
struct occupancy occupancy_between(struct window *window, const struct run *run, uintptr_t start,
                                   uintptr_t end);

/* The part of what a span pins that no block can use, because the span was cut again around
 * survivors. They alone answer for it. All live blocks share the rest. */
size_t pinned_by_survivors(const struct span *span, struct span_use use, size_t pinned);

/* Of any stretch of the heap. */
size_t resident_bytes(struct window *window, uintptr_t start, uintptr_t end);

/* Of mapped memory outside the heap. */
size_t resident_bytes_outside(uintptr_t start, uintptr_t end);

#endif
