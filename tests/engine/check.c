/* The invariants of each structure. One walk over every run adds up what the counters and lists
 * ought to say, and they are then held against it. */
#include "engine.h"

#include "central/central.h"
#include "central/run_cache.h"
#include "central/shard.h"
#include "malloc/large.h"
#include "malloc/thread.h"
#include "page/frame.h"
#include "page/free_runs.h"
#include "page/resident.h"
#include "runtime/world.h"

#include <sys/mman.h>

struct bin_sums {
    size_t blocks, free_blocks, settled_blocks, listed_spans;
};

struct walk {
    struct census census;
    size_t mapped, taken, resident, stock, cached; /* pages */
    size_t end_of_last_free;
    struct bin_sums bins[MOST_SHARDS][CLASS_COUNT];
};

static void check_untagged(size_t first, size_t end) {
    for (size_t page = first; page < end; page++) assert_int_equal(page_tag(page), TAG_NONE);
}

/* What is not in core reads as zero by itself, and reading it would bring it in. */
static void check_purged_pages_are_zero(const struct run *run) {
    size_t start = align_down((uintptr_t)run->start, os_page_size);
    size_t size = align_up((uintptr_t)page_address(run_end(run)), os_page_size) - start;
    unsigned char *in_core = malloc(size / os_page_size);
    assert_true(os_resident((void *)start, size, in_core));
    size_t step = min_size(os_page_size, PAGE_BYTES);
    for (char *at = run->start; at < page_address(run_end(run)); at += step)
        if (in_core[((uintptr_t)at - start) / os_page_size] & 1 &&
            !resident_count(page_of(at), page_of(at) + 1))
            assert_true(holds_only(at, 0, step));
    free(in_core);
}

static void check_free_run(struct walk *walk, struct run *run) {
    size_t first = run_first(run), end = run_end(run);
    assert_int_not_equal(walk->end_of_last_free, first);
    assert_ptr_equal(page_run_if_tagged(end - 1, TAG_FREE), run);
    check_untagged(first + 1, end - 1);
    assert_int_equal(run->resident, resident_count(first, end));
    if (run->resident < run->pages) check_purged_pages_are_zero(run);
    walk->end_of_last_free = end;
    walk->stock += run->resident;
    walk->census.free_runs++;
}

static void check_span(struct walk *walk, struct span *span, unsigned tag) {
    size_t size_class = class_of_tag(tag), shard = tag >> TAG_SHARD_SHIFT, free_bits = 0;
    assert_true(shard < shards_used);
    for (size_t page = run_first(&span->run); page < run_end(&span->run); page++)
        assert_ptr_equal(page_run_if_tagged(page, tag), span);
    assert_int_equal(span->block_size, classes.size[size_class]);
    assert_int_equal(span->capacity, run_bytes(&span->run) / span->block_size);
    for (size_t word = 0; word * 64 < span->capacity; word++) {
        uint64_t valid = bit_range(0, min_size(span->capacity - word * 64, 64));
        assert_int_equal(span->free_bits[word] & ~valid, 0);
        free_bits += count_bits(span->free_bits[word]);
    }
    assert_int_equal(free_bits, span->free_count);
    assert_true(span->free_count < span->capacity);
    assert_true(span->free_count || !(span->settled || span->hollow));

    struct bin_sums *sums = &walk->bins[shard][size_class];
    sums->blocks += span->capacity;
    sums->free_blocks += span->free_count;
    sums->settled_blocks += span->settled ? span->free_count : 0;
    sums->listed_spans += span->free_count > 0;
    walk->census.small_blocks += span->capacity - span->free_count;
    walk->census.spans++;
}

/* Each frame is looked at with the run that holds its first page. */
static void check_frames(const struct run *run) {
    assert_int_not_equal(frame_state(run_end(run) - 1), FRAME_UNMAPPED);
    size_t frame = align_up(run_first(run), HUGE_PAGE_PAGES);
    for (; frame < run_end(run); frame += HUGE_PAGE_PAGES) {
        assert_int_not_equal(frame_state(frame), FRAME_UNMAPPED);
        assert_true(is_mapped(page_address(frame)));
        if (frame_state(frame) == FRAME_HUGE_PAGE)
            assert_int_equal(resident_count(frame, frame + HUGE_PAGE_PAGES) % HUGE_PAGE_PAGES, 0);
    }
}

static void check_run(struct run *run, void *context) {
    struct walk *walk = context;
    size_t first = run_first(run);
    unsigned tag = page_tag(first);
    assert_true(run->pages > 0);
    assert_int_equal((uintptr_t)run->start % PAGE_BYTES, 0);
    assert_ptr_equal(page_run(first), run);
    check_frames(run);
    walk->mapped += run->pages;
    walk->resident += resident_count(first, run_end(run));
    walk->taken += tag == TAG_FREE ? 0 : run->pages;

    if (tag == TAG_FREE) {
        check_free_run(walk, run);
    } else if (class_of_tag(tag)) {
        check_span(walk, (struct span *)run, tag);
    } else {
        assert_true(tag == TAG_NONE || tag == TAG_CACHED || tag == TAG_LARGE);
        check_untagged(first + 1, run_end(run));
        if (tag == TAG_LARGE && large_is_shelved(run)) tag = TAG_CACHED;
        walk->cached += tag == TAG_CACHED ? run->pages : 0;
        walk->census.untagged_pages += tag == TAG_NONE ? run->pages : 0;
        walk->census.large_blocks += tag == TAG_LARGE;
    }
}

struct listed {
    bool warm;
    size_t runs;
};

static bool check_listed_run(struct run *run, void *context) {
    struct listed *listed = context;
    assert_ptr_equal(page_run_if_tagged(run_first(run), TAG_FREE), run);
    assert_int_equal(run->resident > 0, listed->warm);
    listed->runs++;
    return true;
}

static void check_page_cache(const struct walk *walk) {
    struct page_counts counts = page_counts();
    assert_int_equal(counts.taken, walk->taken);
    assert_int_equal(counts.resident, walk->resident);
    assert_int_equal(counts.stock, walk->stock);
    assert_int_equal(frames_mapped_pages(), walk->mapped);

    struct listed warm = {.warm = true}, cold = {.warm = false};
    free_runs_each(true, 1, check_listed_run, &warm);
    free_runs_each(false, 1, check_listed_run, &cold);
    assert_int_equal(warm.runs + cold.runs, walk->census.free_runs);

    size_t cached = caches_count_shelved();
    for (unsigned shard = 0; shard < shard_count; shard++) cached += run_cache_pages(shard);
    assert_int_equal(cached, walk->cached);
}

/* Returns the length of the list. */
static size_t check_span_list(const struct list *list, unsigned tag, bool settled) {
    size_t length = 0;
    struct link *previous = NULL;
    for (struct link *link = list->first; link; previous = link, link = link->next, length++) {
        struct span *span = (struct span *)link;
        assert_ptr_equal(link->previous, previous);
        assert_ptr_equal(page_run_if_tagged(run_first(&span->run), tag), span);
        assert_int_equal(span->settled, settled);
        assert_true(span->free_count > 0);
    }
    assert_ptr_equal(list->last, previous);
    return length;
}

static void check_bin(unsigned shard, unsigned size_class, const struct bin_sums *sums) {
    struct bin *bin = central_bin(shard, size_class);
    unsigned tag = shard << TAG_SHARD_SHIFT | size_class;
    assert_int_equal(bin->blocks, sums->blocks);
    assert_int_equal(bin->free_blocks, sums->free_blocks);
    assert_int_equal(bin->settled_blocks, sums->settled_blocks);
    assert_int_equal(check_span_list(&bin->open, tag, false) +
                         check_span_list(&bin->settled, tag, true),
                     sums->listed_spans);
}

/* Every cached block is of its stack's class, is taken in its span, and is there once. */
static void check_cache(struct cache *cache) {
    for (size_t stack = 0; stack < STACK_COUNT; stack++) {
        void **top = cache->top[stack];
        assert_ptr_equal(cache->newest[stack], top ? *top : NULL);
        assert_true(top >= cache->limit[stack]);
        for (void **entry = top; entry && *entry; entry++) {
            assert_int_equal(class_of_tag(page_tag(page_of(*entry))), stack % CLASS_COUNT);
            struct span *span = span_of(*entry);
            assert_false(span_is_free(span, span_index(span, *entry)));
            for (void **newer = top; newer < entry; newer++)
                if (*newer == *entry) fail_msg("%p is cached twice", *entry);
        }
    }
}

struct census check_heap(void) {
    struct walk *walk = calloc(1, sizeof *walk);
    size_t cached[CLASS_COUNT] = {0};
    world_stop();
    page_each_run(check_run, walk);
    check_page_cache(walk);
    for (unsigned shard = 0; shard < shard_count; shard++)
        for (unsigned size_class = 1; size_class < CLASS_COUNT; size_class++)
            check_bin(shard, size_class, &walk->bins[shard][size_class]);
    check_cache(self.cache);
    caches_count_blocks(cached);
    world_resume();

    struct census census = walk->census;
    free(walk);
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++)
        census.cached_blocks += cached[size_class];
    assert_true(census.cached_blocks <= census.small_blocks);
    census.small_blocks -= census.cached_blocks;
    return census;
}

void check_heap_holds(size_t blocks) {
    struct census census = check_heap();
    assert_int_equal(census.small_blocks + census.large_blocks, blocks);
    assert_int_equal(census.untagged_pages, 0);
}
