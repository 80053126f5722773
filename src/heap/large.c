#include "heap/large.h"

#include "os/memory.h"
#include "span/run_cache.h"

#include <string.h>

/* A block this long starts on a frame, and moves by remapping. */
#define HUGE_PAGES (32 * MIB / PAGE_BYTES)
#define MOST_HEADROOM (16 * MIB / PAGE_BYTES)

/* A large zeroed block may be a table that is hardly touched, which wants small, fresh pages; or it
 * may be used all over, which wants huge pages and reuse. Each is taken for the first kind, unless
 * one of about its size has just proved to be of the second. */
#define LAZY_PAGES (4 * MIB / PAGE_BYTES)
enum { DENSE_CREDIT = 16 };

struct large {
    struct run run;
    void *owner; /* as in a span */
    bool lazy;
};

static struct {
    _Atomic size_t pages;
    _Atomic unsigned credit;
} dense;

static bool expected_dense(size_t pages) {
    size_t proved = load_relaxed(&dense.pages);
    unsigned credit = load_relaxed(&dense.credit);
    if (!credit || pages > 2 * proved) return false;
    store_relaxed(&dense.credit, credit - 1);
    return true;
}

static void learn_density(const struct run *run) {
    enum { SAMPLES = 8 };
    size_t stride = (run_bytes(run) - 2 * os_page_size) / SAMPLES, touched = 0;
    for (size_t i = 0; i < SAMPLES; i++) {
        uintptr_t address = align_up((uintptr_t)run->start + i * stride + stride / 2, os_page_size);
        unsigned char resident = 0;
        touched += os_resident((void *)address, os_page_size, &resident) && resident & 1;
    }
    store_relaxed(&dense.pages, run->pages);
    store_relaxed(&dense.credit, touched > SAMPLES / 2 ? DENSE_CREDIT : 0);
}

struct run *large_take(unsigned shard, size_t size, size_t alignment, bool zeroed) {
    size_t pages = max_size(pages_for(size), 1);
    bool lazy = zeroed && pages >= LAZY_PAGES && !expected_dense(pages);
    unsigned flags = (zeroed ? PAGE_ZEROED : RUN_ROOMY) | (lazy ? PAGE_SPARSE : 0);
    size_t align_pages = max_size(alignment / PAGE_BYTES, pages >= HUGE_PAGES ? FRAME_PAGES : 1);
    struct run *run = run_cache_take(shard, pages, align_pages, flags);
    if (run) ((struct large *)run)->lazy = lazy;
    return run;
}

void large_release(unsigned shard, struct run *run) {
    if (unlikely(((struct large *)run)->lazy) && run->pages >= LAZY_PAGES) learn_density(run);
    run_cache_release(shard, run);
}

static struct run *move(unsigned shard, struct run *run, size_t pages) {
    struct run *moved = large_take(shard, pages * PAGE_BYTES, 1, false);
    if (!moved) return NULL;
    ((struct large *)moved)->owner = ((struct large *)run)->owner;
    page_mark(run_first(moved), moved, page_tag(run_first(run)));
    page_mark(run_first(run), run, TAG_NONE);
    if (run->pages >= HUGE_PAGES) {
        page_move(run, moved, run_bytes(run));
    } else {
        memcpy(moved->start, run->start, run_bytes(run));
        run_cache_release(shard, run);
    }
    return moved;
}

struct run *large_resize(unsigned shard, struct run *run, size_t size) {
    size_t pages = pages_for(size), headroom = min_size(run->pages / 4, MOST_HEADROOM);
    if (pages <= run->pages) {
        if (run->pages - pages > headroom) page_resize(run, pages);
        return run;
    }
    size_t roomy = max_size(pages, run->pages + headroom);
    if (page_resize(run, roomy)) return run;
    struct run *moved = move(shard, run, roomy);
    if (moved || roomy == pages) return moved;
    return page_resize(run, pages) ? run : move(shard, run, pages);
}
