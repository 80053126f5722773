#include "central/large.h"

#include "base/tuning.h"
#include "page/clear.h"
#include "page/density.h"
#include "page/page.h"

/* A zeroed block is never trusted: it may be a table that is hardly touched. Nor may a huge page
 * make much padding resident. */
static unsigned flags_for(size_t size, size_t alignment, bool zeroed, uintptr_t source) {
    unsigned flags = size >= TRUSTED_BLOCK && !zeroed ? 0 : density_flags(source);
    if (alignment > PAGE_BYTES && align_up(size, alignment) - size > size / 8) flags = PAGE_LAZY;
    return zeroed ? flags | PAGE_ZEROED : flags;
}

/* A block that may move by remapping starts on a huge page. */
static struct large *take(unsigned shard, size_t size, size_t alignment, unsigned flags) {
    size_t pages = max_size(pages_for(size), 1);
    size_t least_alignment = size >= LEAST_REMAPPED ? HUGE_PAGE_BYTES : PAGE_BYTES;
    struct large *large = (struct large *)page_take(
        shard, pages, max_size(alignment, least_alignment) / PAGE_BYTES, flags);
    if (!large) return NULL;
    large->size = run_bytes(&large->run);
    large->offset = 0;
    large->lazy = flags & PAGE_LAZY;
    store_relaxed(&large->cached, false);
    store_relaxed(&large->run.label, 0);
    return large;
}

struct large *large_take(unsigned shard, size_t size, size_t alignment, bool zeroed,
                         uintptr_t source) {
    return take(shard, size, alignment, flags_for(size, alignment, zeroed, source));
}

static struct large *move(unsigned shard, struct large *large, size_t pages, uintptr_t source) {
    struct run *run = &large->run;
    size_t size = pages * PAGE_BYTES;
    struct large *moved =
        take(shard, size, 1, large->lazy ? PAGE_LAZY : flags_for(size, 1, false, source));
    if (!moved) return NULL;
    moved->owner = large->owner;
    moved->offset = large->offset;
    density_note(source, &moved->run, large_block(moved), large->size);
    page_mark(run_first(&moved->run), &moved->run, page_tag(run_first(run)));
    page_mark(run_first(run), run, TAG_NONE);
    if (run_bytes(run) >= LEAST_REMAPPED) {
        page_move(run, &moved->run, large->offset + large->size);
        page_release_purged(run);
    } else {
        page_copy(large_block(moved), large_block(large), large->size);
        page_release(run);
    }
    return moved;
}

static bool extend(struct large *large, size_t pages) {
    return page_resize(&large->run, pages, large->lazy ? PAGE_LAZY : 0);
}

/* Length alone does not make a block trusted, since its own past is there to be seen. */
static bool stays_lazy(const struct large *large, size_t size, uintptr_t source) {
    return density_flags(source) & PAGE_LAZY &&
           (size < TRUSTED_BLOCK || !density_finds_dense(large_block(large), large->size));
}

/* Shrinking gives pages back once they are a sixteenth of the run, so tiny steps stay cheap. */
bool large_resize_in_place(struct large *large, size_t size) {
    size_t pages = max_size(pages_for(large->offset + size), 1), have = large->run.pages;
    if (pages > have && !extend(large, pages)) return false;
    if (size < large->size && excess_over(have, pages) > min_size(have / 16, HUGE_PAGE_PAGES)) {
        store_relaxed(&large->run.label, 0); /* see density_follow */
        page_resize(&large->run, pages, 0);
    }
    large->size = large_usable_size(size);
    return true;
}

/* A block that grows at all grows by a quarter, so that small steps cost linear time. */
struct large *large_resize(unsigned shard, struct large *large, size_t size, uintptr_t source) {
    size_t pages = pages_for(large->offset + size), have = large->run.pages;
    if (pages > have) {
        large->lazy = large->lazy && stays_lazy(large, size, source);
        size_t roomy = clamp_size(have + have / 4, pages, RUN_MOST_BYTES / PAGE_BYTES + 1);
        struct large *grown = extend(large, roomy) ? large : move(shard, large, roomy, source);
        if (!grown && roomy > pages)
            grown = extend(large, pages) ? large : move(shard, large, pages, source);
        if (!(large = grown)) return NULL;
        large->size = large_usable_size(size);
    }
    large_resize_in_place(large, size);
    return large;
}
