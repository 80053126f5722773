#include "malloc/large.h"

#include "central/run_cache.h"

#include <string.h>

/* A block this long starts on a frame, and moves by remapping. */
#define HUGE_PAGES (32 * MIB / PAGE_BYTES)
#define MOST_SLACK (16 * MIB / PAGE_BYTES)

/* A large zeroed block may be a table that is hardly touched, which wants small, fresh pages; or it
 * may be used all over, which wants huge pages and reuse. Each is taken for the first kind, unless
 * one of about its size has just been freed that was of the second. */
#define LAZY_PAGES (4 * MIB / PAGE_BYTES)

static _Atomic size_t dense_pages;

static bool is_zero(const uint64_t *words, size_t count) {
    while (count && !*words) words++, count--;
    return !count;
}

/* Samples what the program has written, just before the block is freed. */
static void learn_density(const struct run *run) {
    enum { SAMPLES = 8, SAMPLE_BYTES = 4096 };
    size_t stride = align_down(run_bytes(run) / SAMPLES, SAMPLE_BYTES), touched = 0;
    const char *sample = run->start + align_down(stride / 3, SAMPLE_BYTES);
    for (size_t i = 0; i < SAMPLES; i++, sample += stride - SAMPLE_BYTES)
        touched += !is_zero((const uint64_t *)sample, SAMPLE_BYTES / sizeof(uint64_t));
    store_relaxed(&dense_pages, touched > SAMPLES / 2 ? run->pages : 0);
}

struct run *large_take(unsigned shard, size_t size, size_t alignment, bool zeroed) {
    size_t pages = max_size(pages_for(size), 1);
    bool lazy = zeroed && pages >= LAZY_PAGES && pages > 2 * atomic_exchange(&dense_pages, 0);
    unsigned flags = PAGE_ONE_BLOCK | (zeroed ? PAGE_ZEROED : RUN_ROOMY) | (lazy ? PAGE_SPARSE : 0);
    size_t align_pages =
        max_size(alignment / PAGE_BYTES, pages >= HUGE_PAGES ? HUGE_PAGE_PAGES : 1);
    struct large *large = (struct large *)run_cache_take(shard, pages, align_pages, flags);
    if (!large) return NULL;
    large->used = (uint32_t)pages;
    large->zeroed = zeroed;
    store_relaxed(&large->shelved, false);
    return &large->run;
}

void large_release(unsigned shard, struct run *run) {
    if (unlikely(run->pages >= LAZY_PAGES) && ((struct large *)run)->zeroed) learn_density(run);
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

static struct run *grow(unsigned shard, struct run *run, size_t pages) {
    return page_resize(run, pages) ? run : move(shard, run, pages);
}

struct run *large_resize(unsigned shard, struct run *run, size_t size) {
    size_t pages = max_size(pages_for(size), 1), used = ((struct large *)run)->used;
    if (pages > run->pages) {
        size_t roomy = min_size((size_t)run->pages + run->pages / 4, RUN_MOST_BYTES / PAGE_BYTES);
        struct run *grown = roomy > pages ? grow(shard, run, roomy) : NULL;
        run = grown ? grown : grow(shard, run, pages);
        if (!run) return NULL;
    } else if (excess_over(used, pages) > min_size(used / 4, MOST_SLACK) &&
               page_resize(run, pages)) {
        used = pages;
    }
    ((struct large *)run)->used = (uint32_t)max_size(used, pages);
    return run;
}
