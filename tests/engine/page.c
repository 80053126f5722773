/* Metadata, the page map, free runs and the policy for purging. */
#include "engine.h"

#include "meta/metadata.h"
#include "page/density.h"
#include "page/huge.h"
#include "page/page.h"
#include "page/purge.h"

#include <sys/mman.h>

#define PAGES(bytes) ((bytes) / PAGE_BYTES)

/* Metadata */

TEST(records_are_zeroed_aligned_and_apart) {
    static char *records[3000];
    static size_t sizes[COUNT_OF(records)];
    uint64_t seed = 1;
    for (size_t step = 0; step < 4 * COUNT_OF(records); step++) {
        size_t i = random_below(&seed, COUNT_OF(records));
        assert_true(holds_only(records[i], (int)(i % 255 + 1), sizes[i]));
        if (records[i]) metadata_free(records[i], sizes[i]);
        sizes[i] = 1 + random_below(&seed, (size_t)1 << random_below(&seed, 16));
        records[i] = metadata_allocate(sizes[i], i % 2 ? 0 : METADATA_SHARED);
        assert_non_null(records[i]);
        assert_int_equal((uintptr_t)records[i] % (sizes[i] < CACHE_LINE ? 16 : CACHE_LINE), 0);
        assert_true(holds_only(records[i], 0, sizes[i]));
        memset(records[i], (int)(i % 255 + 1), sizes[i]);
    }
}

static void add_bytes_in_core(void *start, size_t size, void *total) {
    *(size_t *)total += bytes_in_core(start, size);
}

TEST(freed_records_go_back_and_serve_another_size) {
    static void *records[32 * 1024];
    size_t in_core = 0;
    for (size_t i = 0; i < COUNT_OF(records); i++) records[i] = metadata_allocate(256, 0);
    for (size_t i = 0; i < COUNT_OF(records); i++) metadata_free(records[i], 256);
    metadata_each_range(add_bytes_in_core, &in_core);
    assert_true(os_page_size > 4 * KIB || in_core < COUNT_OF(records) * 256 / 4);

    fail_os_calls(1 << OS_MAP);
    for (size_t i = 0; i < COUNT_OF(records) / 8; i++) assert_non_null(metadata_allocate(1024, 1));
}

TEST(metadata_is_refused_cleanly) {
    assert_null(metadata_allocate(SIZE_MAX, 0));
    fail_os_calls(1 << OS_MAP);
    assert_null(metadata_allocate(64, 0));
    assert_null(metadata_allocate(METADATA_SMALL + 1, 0));
    fail_os_calls(0);
    assert_non_null(metadata_allocate(64, 0));
}

static void write_below(void *start, size_t size, void *context) {
    (void)size, (void)context;
    if (is_mapped((char *)start - 1)) ((volatile char *)start)[-1] = 1;
}

static void overflow_into_metadata(void) {
    metadata_allocate(64, 0);
    metadata_each_range(write_below, NULL);
}

TEST(metadata_lies_above_a_guard_page) {
    int status = run_in_child(overflow_into_metadata).status;
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

/* The page map */

TEST(any_address_can_be_looked_up) {
    uint64_t seed = 1;
    assert_int_equal(page_tag(page_of(NULL)), TAG_NONE);
    assert_int_equal(page_tag(page_of((void *)UINTPTR_MAX)), TAG_NONE);
    for (size_t i = 0; i < 1000; i++) {
        random_next(&seed);
        assert_int_equal(page_tag(page_of((void *)(uintptr_t)seed)), TAG_NONE);
        assert_int_equal(address_tag((void *)(uintptr_t)seed), TAG_NONE);
    }
}

TEST(marks_cross_leaves_and_stop_at_the_ends_of_the_run) {
    struct run run = {.start = page_address(3 * LEAF_PAGES - 2), .pages = 4};
    size_t first = run_first(&run), end = run_end(&run);
    assert_true(page_map_cover(run_range(&run)));
    run_mark(&run, TAG_POOL);
    for (size_t page = first - 1; page <= end; page++) {
        bool inside = page >= first && page < end;
        assert_ptr_equal(page_run_if_tagged(page, TAG_POOL), inside ? &run : NULL);
        assert_int_equal(address_tag(page_address(page + 1) - 1), inside ? TAG_POOL : TAG_NONE);
    }

    size_t alias = first + ROOT_LEAVES * LEAF_PAGES;
    assert_false(page_map_cover((struct page_range){alias, alias + 1}));
    assert_false(page_has_leaf(alias));
}

/* Runs */

static struct run *dirty_run(size_t pages) {
    struct run *run = page_take(0, pages, 1, 0);
    assert_non_null(run);
    assert_int_equal(run->pages, pages);
    memset(run->start, 1, run_bytes(run));
    return run;
}

TEST(free_runs_merge_in_any_order) {
    struct run *runs[40];
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(runs); i++) runs[i] = dirty_run(1 + i % 5);
    for (size_t left = COUNT_OF(runs); left; left--) {
        size_t i = random_below(&seed, left);
        page_release(runs[i]);
        runs[i] = runs[left - 1];
        check_heap();
    }
    assert_int_equal(check_heap().free_runs, 2); /* the dirty pages, and the clean ones */
    assert_int_equal(page_counts().taken, 0);
}

TEST(the_resident_hole_that_fits_best_is_used) {
    struct run *holes[3];
    for (size_t i = 0; i < COUNT_OF(holes); i++) {
        holes[i] = dirty_run((size_t[]){20, 6, 3}[i]);
        dirty_run(1);
    }
    char *best = holes[1]->start;
    for (size_t i = 0; i < COUNT_OF(holes); i++) page_release(holes[i]);
    assert_ptr_equal(page_take(0, 5, 1, 0)->start, best);
    assert_null(page_take(0, 21, 1, PAGE_RESIDENT_ONLY));
    assert_non_null(page_take(0, 20, 1, PAGE_RESIDENT_ONLY));
}

TEST(a_run_joins_dirty_and_clean_neighbours) {
    struct run *dirty = dirty_run(8), *clean = dirty_run(HUGE_PAGE_PAGES - 9);
    char *start = dirty->start;
    dirty_run(1);
    page_release(dirty);
    page_release_purged(clean);
    struct run *run = page_take(0, HUGE_PAGE_PAGES - 1, 1, PAGE_ZEROED);
    assert_ptr_equal(run->start, start);
    assert_true(holds_only(start, 0, run_bytes(run)));
    check_heap();
}

TEST(a_shard_uses_the_dirty_pages_of_another_before_the_process_grows) {
    struct run *run = dirty_run(64);
    char *start = run->start;
    page_release(run);
    run = page_take(1, 16, 1, 0);
    assert_ptr_equal(run->start, start);
    page_release(run);
    assert_int_equal(page_heaps[0].free[RUN_DIRTY], 64);
}

TEST(a_shard_leaves_the_pool_alone_while_it_has_room) {
    page_release(dirty_run(64));
    size_t before = page_shared_acquisitions();
    for (size_t pages = 1; pages < 1000; pages++) page_release(dirty_run(1 + pages % 64));
    assert_int_equal(page_shared_acquisitions(), before);
}

TEST(an_aligned_run_costs_only_its_own_pages) {
    size_t taken = dirty_run(1)->pages;
    for (size_t alignment = 1; alignment <= 16 * HUGE_PAGE_PAGES; alignment *= 2) {
        struct run *run = page_take(0, 3, alignment, 0);
        assert_int_equal(run_first(run) % alignment, 0);
        assert_int_equal(page_counts().taken, taken += 3);
    }
    check_heap();
}

TEST(a_run_grows_in_place_until_a_neighbour_is_in_the_way) {
    struct run *run = dirty_run(4);
    assert_true(page_resize(run, 10, 0));
    struct run *neighbour = dirty_run(1);
    assert_int_equal(run_first(neighbour), run_end(run));
    assert_false(page_resize(run, 11, 0));
    assert_true(page_resize(run, 2, 0) && page_resize(run, 10, 0));
    assert_true(holds_only(run->start, 1, 2 * PAGE_BYTES));
    assert_int_equal(check_heap().untagged_pages, 11);
}

static void assert_zeroed_after_use(void) {
    for (size_t pages = 1; pages < 4 * HUGE_PAGE_PAGES; pages = pages * 3 + 1)
        for (unsigned sparse = 0; sparse < 2; sparse++) {
            page_release(dirty_run(pages));
            struct run *run = page_take(0, pages + 1, 1, PAGE_ZEROED | (sparse ? PAGE_LAZY : 0));
            assert_true(holds_only(run->start, 0, run_bytes(run)));
            page_release(run);
        }
    check_heap();
}

TEST(zeroed_runs_are_zero) { assert_zeroed_after_use(); }

TEST(zeroed_runs_are_zero_when_purging_fails) {
    use_options("retain=0");
    fail_os_calls(1 << OS_PURGE);
    assert_zeroed_after_use();
}

TEST(a_partly_purged_run_that_was_written_to_is_not_taken_for_zero) {
    struct run *run = dirty_run(32);
    char *start = run->start;
    assert_true(page_purge_inside(start + 1, run_bytes(run) - 1));
    assert_true(holds_only(start + os_page_size, 0, run_bytes(run) - os_page_size));
    assert_true(holds_only(start, 1, os_page_size));
    memset(start, 1, run_bytes(run));
    page_release(run);
    assert_ptr_equal(page_take(0, 32, 1, PAGE_ZEROED)->start, start);
    assert_true(holds_only(start, 0, 32 * PAGE_BYTES));
}

TEST(the_limit_is_exact) {
    page_set_limit(100 * PAGE_BYTES);
    struct run *run = dirty_run(99);
    assert_null(page_take(0, 2, 1, 0));
    assert_false(page_resize(run, 101, 0));
    assert_true(page_resize(run, 100, 0));
    assert_int_equal(page_set_limit(0), 100 * PAGE_BYTES);
    assert_non_null(page_take(0, 2, 1, 0));
}

/* Purging */

#define SPIKE PAGES(64 * MIB)

static void spike(void) { page_release(page_take(0, SPIKE, 1, 0)); }

TEST(a_spike_goes_back_at_once) {
    size_t before = resident_bytes();
    page_release(dirty_run(SPIKE));
    assert_true(page_counts().resident < SPIKE / 4);
    assert_true(resident_bytes() < before + SPIKE * PAGE_BYTES / 2);
    check_heap();
}

TEST(a_repeating_spike_is_kept_until_it_stops) {
    for (size_t i = 0; i < 3; i++) spike();
    size_t growth = page_growth;
    for (size_t i = 0; i < 10; i++) {
        spike();
        purge_idle(1);
    }
    assert_int_equal(page_growth, growth);

    for (size_t i = 0; i < 10; i++) purge_idle(1);
    assert_true(page_counts().resident < SPIKE / 4);
    check_heap();
}

static void repeat_a_spike_beside_idle_holes(size_t holes, size_t hole_pages) {
    struct run *idle[holes];
    for (size_t i = 0; i < holes; i++) idle[i] = page_take(0, hole_pages + 1, 1, 0);
    for (size_t i = 0; i < 3; i++) spike();
    for (size_t i = 0; i < holes; i++) assert_true(page_resize(idle[i], 1, 0));

    size_t growth = 0;
    for (size_t i = 0; i < 20; i++) {
        if (i == 10) growth = page_growth;
        spike();
        purge_idle(1);
    }
    assert_int_equal(page_growth, growth);
}

TEST(idle_huge_pages_go_back_before_a_repeating_spike) {
    repeat_a_spike_beside_idle_holes(3, 4 * HUGE_PAGE_PAGES);
}

TEST(idle_fragments_go_back_before_a_repeating_spike) {
    repeat_a_spike_beside_idle_holes(24, HUGE_PAGE_PAGES / 2);
}

TEST(most_of_a_large_retained_spike_is_the_systems_to_take) {
    for (size_t i = 0; i < 3; i++) page_release(page_take(0, 4 * SPIKE, 1, 0));
    assert_true(page_counts().dirty >= 3 * SPIKE);
    assert_true(page_pool()->free[RUN_DIRTY] <= SPIKE);
    assert_true(
        holds_only(page_take(0, 4 * SPIKE, 1, PAGE_ZEROED)->start, 0, 4 * SPIKE * PAGE_BYTES));
    check_heap();
}

TEST(spikes_that_are_far_apart_each_go_back) {
    for (size_t i = 0; i < 3; i++) {
        spike();
        assert_true(page_counts().resident < SPIKE / 4);
        purge_idle(1000);
    }
}

TEST(retain_sets_what_is_kept) {
    use_options("retain=40M");
    spike();
    purge_idle(1000);
    purge_idle(1000);
    assert_in_range(page_counts().dirty, PAGES(40 * MIB) - HUGE_PAGE_PAGES, PAGES(40 * MIB));

    use_options("retain=0");
    for (size_t i = 0; i < 3; i++) spike();
    assert_int_equal(page_counts().dirty, 0);
}

TEST(dirty_pages_keep_within_the_limit) {
    use_options("retain=1G");
    spike();
    page_set_limit(16 * MIB);
    page_release(dirty_run(HUGE_PAGE_PAGES));
    assert_true(page_counts().resident <= PAGES(16 * MIB));
}

TEST(a_trim_reports_what_it_gave_back) {
    struct run *run = dirty_run(96), *kept = dirty_run(8);
    char *start = run->start;
    page_release(run);
    assert_int_equal(purge_all(false), 96 * PAGE_BYTES);
    assert_int_equal(bytes_in_core(start, 96 * PAGE_BYTES), 0);
    assert_int_equal(purge_all(false), 0);
    assert_true(holds_only(kept->start, 1, run_bytes(kept)));
}

TEST(pages_that_cannot_be_purged_are_unmapped) {
    fail_os_calls(1 << OS_PURGE);
    spike();
    assert_true(page_counts().resident < SPIKE / 4);
    check_heap();
}

TEST(pages_that_cannot_be_given_back_are_not_tried_at_every_release) {
    fail_os_calls(1 << OS_PURGE | 1 << OS_UNMAP);
    spike();
    size_t attempts = os_calls[OS_PURGE];
    for (size_t i = 0; i < 1000; i++) page_release(page_take(0, 4, 1, 0));
    assert_true(os_calls[OS_PURGE] - attempts < 100);
    assert_int_equal(purge_all(false), 0);
    fail_os_calls(1 << OS_PURGE);
    assert_true(purge_all(false) >= SPIKE * PAGE_BYTES);
    check_heap();
}

TEST(a_trim_leaves_free_runs_out_of_core_dumps_until_they_are_used) {
    struct run *run = dirty_run(100);
    char *start = run->start;
    dirty_run(HUGE_PAGE_PAGES - 100);
    page_release(run);
    purge_all(false);
    if (page_heaps[0].free[RUN_EXCLUDED]) assert_true(has_vm_flag(start, " dd"));
    check_heap();
    assert_ptr_equal(dirty_run(10)->start, start);
    assert_false(has_vm_flag(start, " dd"));
}

TEST(free_huge_pages_can_be_unmapped) {
    struct run *run = dirty_run(4 * HUGE_PAGE_PAGES);
    char *middle = run->start + 2 * HUGE_PAGE_BYTES;
    dirty_run(1);
    page_release(run);
    purge_all(true);
    assert_false(is_mapped(middle));
    assert_int_equal(huge_mapped_pages(), HUGE_PAGE_PAGES);
    check_heap();
}

/* Huge pages */

static bool advised_huge(const struct run *run) { return has_vm_flag(run->start, " hg"); }

static struct run *last_of_many_runs(void) {
    for (size_t i = 0; i < PAGES(32 * MIB) / 8; i++) dirty_run(8);
    return dirty_run(8);
}

TEST(huge_pages_come_with_size_and_go_with_a_purge) {
    assert_false(advised_huge(dirty_run(8)));
    struct run *run = last_of_many_runs();
    assert_int_equal(advised_huge(run), os_huge_page_size() == HUGE_PAGE_BYTES);
    page_purge_inside(run->start, run_bytes(run));
    assert_false(advised_huge(run));
    check_heap();
}

/* The flags that a source gets after a block of which so many OS pages have been written. */
static unsigned flags_after(uintptr_t source, size_t written, bool guarded) {
    struct run *run = page_take(0, PAGES(MIB), 1, PAGE_LAZY);
    density_note(source, run, run->start, MIB);
    memset(run->start + MIB - written, 1, written);
    if (guarded) assert_int_equal(mprotect(run->start, MIB, PROT_NONE), 0);
    return density_flags(source);
}

TEST(blocks_get_huge_pages_only_while_their_source_uses_them_densely) {
    if (!huge_pages_exist()) return;
    page_take(0, PAGES(8 * MIB), 1, PAGE_LAZY);
    assert_int_equal(density_flags(1), PAGE_LAZY);
    assert_int_equal(flags_after(1, MIB, false), PAGE_PREFAULT);
    assert_int_equal(flags_after(2, MIB / 2, false), PAGE_LAZY);
    assert_int_equal(flags_after(3, MIB, true), PAGE_LAZY);
    assert_int_equal(density_flags(1), PAGE_PREFAULT);
    assert_int_equal(flags_after(1, 8 * KIB, false), PAGE_LAZY);
    assert_false(advised_huge(page_take(0, PAGES(8 * MIB), 1, PAGE_LAZY)));
}

/* The flags that a source gets once it has cleared so many bytes of a block, and freed it. */
static unsigned flags_after_clearing(uintptr_t source, size_t cleared) {
    struct run *run = page_take(0, PAGES(MIB), 1, PAGE_LAZY);
    run->label = 0;
    page_mark(run_first(run), run, TAG_LARGE);
    density_note(source, run, run->start, MIB);
    density_follow(source, run, run->start, false);
    memset(run->start, 0, cleared);
    density_note_free(run);
    page_mark(run_first(run), run, TAG_NONE);
    page_release_purged(run);
    return density_flags(source);
}

TEST(a_block_that_is_filled_with_zeroes_counts_as_dense) {
    if (!huge_pages_exist()) return;
    page_take(0, PAGES(8 * MIB), 1, PAGE_LAZY);
    assert_int_equal(flags_after_clearing(1, MIB), PAGE_PREFAULT);
    assert_int_equal(flags_after_clearing(2, MIB / 2), PAGE_LAZY);
    assert_int_equal(flags_after_clearing(3, 0), PAGE_LAZY);
}

TEST(huge_pages_can_be_asked_for_everywhere) {
    use_options("huge_pages=on");
    page_take(0, PAGES(8 * MIB), 1, PAGE_LAZY);
    for (size_t i = 0; i < 200; i++)
        assert_int_equal(advised_huge(page_take(0, 8, 1, PAGE_LAZY)), huge_pages_exist());
    assert_true(page_counts().dirty < HUGE_PAGE_PAGES);
}

TEST(huge_pages_can_be_turned_off) {
    use_options("huge_pages=0");
    struct run *run = last_of_many_runs();
    assert_false(advised_huge(run));
    assert_true(!os_huge_page_size() || has_vm_flag(run->start, " nh"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fresh_test(records_are_zeroed_aligned_and_apart),
        fresh_test(freed_records_go_back_and_serve_another_size),
        fresh_test(metadata_is_refused_cleanly),
        fresh_test(metadata_lies_above_a_guard_page),
        fresh_test(any_address_can_be_looked_up),
        fresh_test(marks_cross_leaves_and_stop_at_the_ends_of_the_run),
        fresh_test(free_runs_merge_in_any_order),
        fresh_test(the_resident_hole_that_fits_best_is_used),
        fresh_test(a_run_joins_dirty_and_clean_neighbours),
        fresh_test(a_shard_uses_the_dirty_pages_of_another_before_the_process_grows),
        fresh_test(a_shard_leaves_the_pool_alone_while_it_has_room),
        fresh_test(an_aligned_run_costs_only_its_own_pages),
        fresh_test(a_run_grows_in_place_until_a_neighbour_is_in_the_way),
        fresh_test(zeroed_runs_are_zero),
        fresh_test(zeroed_runs_are_zero_when_purging_fails),
        fresh_test(a_partly_purged_run_that_was_written_to_is_not_taken_for_zero),
        fresh_test(the_limit_is_exact),
        fresh_test(a_spike_goes_back_at_once),
        fresh_test(a_repeating_spike_is_kept_until_it_stops),
        fresh_test(idle_huge_pages_go_back_before_a_repeating_spike),
        fresh_test(idle_fragments_go_back_before_a_repeating_spike),
        fresh_test(most_of_a_large_retained_spike_is_the_systems_to_take),
        fresh_test(spikes_that_are_far_apart_each_go_back),
        fresh_test(retain_sets_what_is_kept),
        fresh_test(dirty_pages_keep_within_the_limit),
        fresh_test(a_trim_reports_what_it_gave_back),
        fresh_test(pages_that_cannot_be_purged_are_unmapped),
        fresh_test(pages_that_cannot_be_given_back_are_not_tried_at_every_release),
        fresh_test(a_trim_leaves_free_runs_out_of_core_dumps_until_they_are_used),
        fresh_test(free_huge_pages_can_be_unmapped),
        fresh_test(huge_pages_come_with_size_and_go_with_a_purge),
        fresh_test(blocks_get_huge_pages_only_while_their_source_uses_them_densely),
        fresh_test(a_block_that_is_filled_with_zeroes_counts_as_dense),
        fresh_test(huge_pages_can_be_asked_for_everywhere),
        fresh_test(huge_pages_can_be_turned_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
