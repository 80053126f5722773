/* Runs the engine's validators, and counts what the heap holds. */
#include "engine.h"

#include "central/central.h"
#include "central/large.h"
#include "central/recut.h"
#include "page/page.h"
#include "runtime/world.h"
#include "tcache/registry.h"

static void count_run(struct run *run, void *context) {
    struct census *census = context;
    unsigned tag = page_tag(run_first(run));
    if (tag_is_small(tag)) {
        census->spans++;
        census->small_blocks += span_use((struct span *)run).blocks;
        census->survivors += span_use((struct span *)run).survivors;
    }
    census->free_runs += tag_is_free(tag);
    census->untagged_pages += tag == TAG_NONE ? run->pages : 0;
    census->large_blocks += tag == TAG_LARGE && !large_is_cached(run);
}

struct census check_heap(void) {
    struct census census = {0};
    size_t cached[CLASS_COUNT] = {0};
    world_validate();
    world_stop();
    page_each_run(count_run, &census);
    tcaches_count(cached);
    world_resume();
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
