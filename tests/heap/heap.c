/* What a private heap promises, one promise at a time. */
#include "support.h"

#include "heap/private.h"
#include "os/barrier.h"
#include "os/memory.h"
#include "page/page.h"

static void count_owner(struct owner *owner, void *count) {
    (void)owner;
    ++*(int *)count;
}

static int nothing_is_left(void **state) {
    (void)state;
    int owners = 0;
    owners_each(count_owner, &owners);
    tarn_trim();
    return owners || page_counts().taken;
}

TEST(impossible_requests_change_nothing) {
    tarn_heap *heap = tarn_heap_create(NULL);
    void *small = tarn_heap_alloc(heap, 0), *large = tarn_heap_alloc(heap, MIB);
    tarn_heap_stats before = tarn_heap_get_stats(heap);
    for (size_t less = 0; less < 20000; less += 1 + less / 4) {
        assert_fails(tarn_heap_alloc(heap, SIZE_MAX - less), ENOMEM);
        assert_fails(tarn_heap_aligned_alloc(heap, 4096, SIZE_MAX - less), ENOMEM);
        assert_fails(tarn_realloc(small, SIZE_MAX - less), ENOMEM);
        assert_fails(tarn_realloc(large, SIZE_MAX - less), ENOMEM);
    }
    assert_fails(tarn_heap_calloc(heap, SIZE_MAX / 2 + 2, 2), ENOMEM);
    assert_fails(tarn_heap_aligned_alloc(heap, SIZE_MAX / 2 + 1, 1), ENOMEM);
    assert_fails(tarn_heap_aligned_alloc(heap, 0, 1), EINVAL);
    assert_fails(tarn_heap_aligned_alloc(heap, 24, 1), EINVAL);
    assert_fails(tarn_heap_create(&(tarn_heap_options){.reserved[5] = 1}), EINVAL);
    tarn_heap_stats after = tarn_heap_get_stats(heap);
    assert_true(after.blocks == 2 && after.used == before.used && after.backing == before.backing);
    tarn_heap_destroy(heap);
}

TEST(a_null_heap_is_the_processs) {
    tarn_heap *heap = tarn_heap_create(NULL);
    tarn_heap_use(heap);
    void *block = tarn_heap_alloc(NULL, 10);
    assert_true(block && !private_heap_of(block));
    tarn_free(block);
    tarn_heap_clear(NULL);
    tarn_heap_destroy(NULL);
    assert_int_equal(tarn_heap_release(NULL), 0);
    assert_int_equal(tarn_heap_release(heap), 0);
    assert_null(tarn_heap_use(NULL));
}

TEST(memory_freed_in_one_size_serves_the_others) {
    static const size_t sizes[] = {16, 100000, 48, 1024, 5000, 256, 30000, MIB, 64};
    tarn_heap *heap = limited_heap(MIB);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        void *list = NULL;
        assert_in_range(fill(heap, sizes[i], &list), MIB * 3 / 4, MIB);
        free_list(&list);
    }
    assert_int_equal(tarn_heap_get_stats(heap).peak, MIB);
    assert_int_equal(tarn_heap_get_stats(heap).refusals, COUNT_OF(sizes));
    tarn_heap_destroy(heap);
}

TEST(small_limits_are_useful_and_exact) {
    void *list = NULL;
    tarn_heap *heap = limited_heap(1000);
    assert_int_equal(fill(heap, 64, &list), 960);
    tarn_heap_destroy(heap);

    heap = limited_heap(128 * KIB);
    for (size_t size = 1; size <= 1024; size += 16) assert_non_null(tarn_heap_alloc(heap, size));
    tarn_heap_destroy(heap);
}

TEST(realloc_keeps_a_block_in_its_heap) {
    tarn_heap *heap = limited_heap(4 * MIB), *other = tarn_heap_create(NULL);
    char *block = tarn_heap_alloc(heap, 1), *common = tarn_malloc(1);
    *block = 'x';
    tarn_heap_use(other);
    for (size_t size = 2; size <= 4 * MIB; size *= 2) {
        block = tarn_realloc(block, size);
        common = tarn_realloc(common, size);
        assert_true(private_heap_of(block) == heap && !private_heap_of(common));
    }
    assert_fails(tarn_realloc(block, 4 * MIB + 1), ENOMEM);
    block = tarn_realloc(block, 10);
    assert_true(*block == 'x' && private_heap_of(block) == heap);
    assert_true(tarn_heap_get_stats(heap).backing <= 16 * KIB);
    tarn_free(common);
    tarn_heap_destroy(other);
    tarn_heap_destroy(heap);
}

TEST(uses_nest) {
    tarn_heap *outer = tarn_heap_create(NULL), *inner = tarn_heap_create(NULL);
    for (size_t i = 0; i < 100; i++) tarn_free(tarn_malloc(64));
    assert_null(tarn_heap_use(outer));
    assert_ptr_equal(tarn_heap_use(inner), outer);
    assert_ptr_equal(private_heap_of(tarn_malloc(64)), inner);
    assert_ptr_equal(private_heap_of(tarn_calloc(1, 64)), inner);
    assert_ptr_equal(private_heap_of(tarn_realloc(NULL, MIB)), inner);
    assert_ptr_equal(private_heap_of(tarn_aligned_alloc(64, 64)), inner);
    assert_ptr_equal(tarn_heap_use(outer), inner);
    tarn_heap_destroy(inner);
    assert_ptr_equal(private_heap_of(tarn_malloc(64)), outer);
    tarn_heap_destroy(outer);
    assert_null(tarn_heap_use(NULL));
}

TEST(survivors_of_a_release_outgrow_the_limit_and_end_the_heap) {
    tarn_heap *heap = limited_heap(256 * KIB);
    warm_up(heap, 32);
    char *small = tarn_heap_alloc(heap, 32), *large = tarn_heap_alloc(heap, 100000);
    *small = 's';
    *large = 'l';
    assert_int_equal(tarn_heap_release(heap), 2);
    small = tarn_realloc(small, MIB);
    large = tarn_realloc(large, MIB);
    assert_true(*small == 's' && *large == 'l');
    tarn_free(small);
    tarn_free(large);
}

TEST(a_trim_reaches_between_survivors) {
    tarn_heap *heap = limited_heap(32 * MIB);
    void *list = NULL, *survivors = NULL;
    size_t count = fill(heap, 1024, &list) / 1024;
    for (size_t i = 0; list; i++) {
        void **block = list;
        list = *block;
        *block = survivors;
        i % 32 ? tarn_free(block) : (void)(survivors = block);
    }
    assert_int_equal(tarn_heap_release(heap), (count + 31) / 32);
    if (os_page_size == 4 * KIB) assert_true(tarn_trim() >= 24 * MIB);
    free_list(&survivors);
}

static int free_and_stop(void *block, size_t size, void *left) {
    assert_true(size >= 100);
    tarn_free(block);
    tarn_free(tarn_malloc(size));
    return --*(int *)left ? 0 : 7;
}

TEST(a_visitor_may_allocate_free_and_stop) {
    tarn_heap *heap = tarn_heap_create(NULL);
    tarn_heap_use(heap);
    for (size_t i = 0; i < 3000; i++) tarn_malloc(100);
    assert_int_equal(tarn_heap_walk(heap, free_and_stop, &(int){1000}), 7);
    assert_int_equal(live_blocks(heap), 2000);
    assert_int_equal(tarn_heap_walk(heap, free_and_stop, &(int){5000}), 0);
    assert_int_equal(tarn_heap_release(heap), 0);
}

TEST(a_pair_of_calls_takes_no_lock) {
    if (!os_barrier_available) skip();
    tarn_heap *heap = tarn_heap_create(NULL);
    warm_up(heap, 64);
    warm_up(heap, 5000);
    size_t before = heap->lock.acquisitions;
    warm_up(heap, 64);
    warm_up(heap, 5000);
    assert_int_equal(heap->lock.acquisitions, before);
    tarn_heap_destroy(heap);
}

static bool free_reserve(size_t size, void *list) {
    (void)size;
    bool had_some = *(void **)list;
    free_list(list);
    return had_some;
}

TEST(the_limit_callback_may_free_into_the_heap_that_asks) {
    tarn_heap *heap = tarn_heap_create(NULL);
    void *list = NULL;
    tarn_set_limit(2 * MIB);
    assert_in_range(fill(heap, 512, &list), MIB, 2 * MIB);
    tarn_on_limit(free_reserve, &list);
    assert_non_null(tarn_heap_alloc(heap, MIB));
    tarn_on_limit(NULL, NULL);
    tarn_set_limit(0);
    assert_int_equal(live_blocks(heap), 1);
    tarn_heap_destroy(heap);
}

static bool maps_fail(enum os_call call) { return call == OS_MAP; }

TEST(a_refusal_by_the_system_loses_nothing) {
    tarn_heap *heap = tarn_heap_create(NULL);
    for (size_t i = 0; i < 5000; i++) tarn_heap_alloc(heap, 16);
    size_t before = tarn_heap_get_stats(heap).backing;
    os_should_fail = maps_fail;
    assert_fails(tarn_heap_alloc(heap, 1024 * MIB), ENOMEM);
    int walked = tarn_heap_walk(heap, free_and_stop, NULL);
    os_should_fail = NULL;
    assert_int_equal(walked, -1);
    assert_int_equal(live_blocks(heap), 5000);
    assert_in_range(tarn_heap_get_stats(heap).backing, 5000 * 16, before);
    tarn_heap_destroy(heap);
}

TEST(mixed_sizes_can_use_most_of_a_tight_limit) {
    tarn_heap *heap = limited_heap(MIB);
    uint64_t seed = 1;
    size_t total = 0;
    for (size_t size; tarn_heap_alloc(heap, size = 1 + random_below(&seed, 2000));) total += size;
    assert_in_range(total, MIB / 3 * 2, MIB);
    tarn_heap_destroy(heap);
}

TEST(what_heaps_keep_is_taken_back_before_malloc_is_refused) {
    tarn_heap *heap = tarn_heap_create(NULL);
    for (size_t size = 4 * KIB; size <= 32 * KIB; size += size / 8) warm_up(heap, size);
    size_t kept = tarn_heap_get_stats(heap).backing, limit = tarn_set_limit(kept);
    void *block = tarn_malloc(kept / 2);
    tarn_set_limit(limit);
    assert_non_null(block);
    tarn_free(block);
    tarn_heap_destroy(heap);
}

TEST(partly_purged_spans_do_not_pass_for_warm) {
    static void *blocks[1000];
    tarn_heap *heap = tarn_heap_create(NULL);
    if (os_page_size > PAGE_BYTES) { /* a span that shares an OS page cannot be purged whole */
        tarn_heap_destroy(heap);
        skip();
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++) blocks[i] = tarn_heap_alloc(heap, 4 * KIB);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        if (i % 8) tarn_free(blocks[i]);
    tarn_trim();
    size_t resident = page_counts().resident;
    tarn_heap_destroy(heap);
    assert_in_range(page_counts().resident, 0, resident);
}

/* Fills the heap with blocks of `size`, and frees all but one in `one_in`. Returns the bytes left.
 */
static size_t thin_out(tarn_heap *heap, size_t size, size_t one_in, void **survivors) {
    void *list = NULL;
    fill(heap, size, &list);
    for (size_t i = 0; list; i++) {
        void **block = list;
        list = *block;
        *block = *survivors;
        i % one_in ? tarn_free(block) : (void)(*survivors = block);
    }
    return tarn_heap_get_stats(heap).used;
}

TEST(the_holes_between_survivors_serve_other_sizes) {
    static const size_t cases[][3] = {{64, 500, 200}, {64, 50, 200}, {64, 10, 24},
                                      {16, 100, 700}, {200, 20, 64}, {3000, 8, 100},
                                      {48, 300, 4000}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tarn_heap *heap = limited_heap(4 * MIB);
        void *survivors = NULL, *others = NULL;
        size_t live = thin_out(heap, cases[i][0], cases[i][1], &survivors);
        assert_in_range(live + fill(heap, cases[i][2], &others), 3 * MIB, 4 * MIB);
        private_validate(heap);
        free_list(&survivors);
        free_list(&others);
        assert_non_null(tarn_heap_alloc(heap, 4 * MIB));
        tarn_heap_destroy(heap);
    }
}

TEST(purged_pages_do_not_count_against_the_limit) {
    if (os_page_size != 4 * KIB) skip();
    tarn_heap *heap = limited_heap(4 * MIB);
    void *survivors = NULL, *others = NULL;
    thin_out(heap, 64, 500, &survivors);
    void *large = tarn_heap_alloc(heap, 3 * MIB);
    assert_non_null(large);
    assert_in_range(fill(heap, 64, &others), MIB * 7 / 8, MIB);
    assert_in_range(page_counts().held * PAGE_BYTES, 3 * MIB, 4 * MIB + PAGE_BYTES);
    private_validate(heap);
    tarn_heap_destroy(heap);
}

TEST(holes_serve_under_the_limit_of_the_process_too) {
    tarn_heap *heap = tarn_heap_create(NULL);
    void *survivors = NULL, *others = NULL;
    tarn_set_limit(4 * MIB);
    thin_out(heap, 64, 50, &survivors);
    size_t total = fill(heap, 200, &others);
    tarn_set_limit(0);
    assert_in_range(total, 3 * MIB, 4 * MIB);
    tarn_heap_destroy(heap);
}

TEST(a_small_heap_of_many_sizes_is_small) {
    for (size_t most = 16; most <= 4 * KIB; most *= 2) {
        tarn_heap *heap = tarn_heap_create(NULL);
        uint64_t seed = most;
        for (size_t total = 0, size; total < 24 * KIB; total += size)
            assert_non_null(tarn_heap_alloc(heap, size = 16 + random_below(&seed, most)));
        assert_in_range(tarn_heap_get_stats(heap).backing, 24 * KIB, 48 * KIB);
        tarn_heap_destroy(heap);
    }
}

TEST(realloc_shrinks_to_fit) {
    tarn_heap *heap = tarn_heap_create(NULL);
    for (size_t size = 200; size < 4 * MIB; size += size / 2) {
        size_t smaller = size * 5 / 8;
        char *block = tarn_heap_alloc(heap, size);
        block[smaller - 1] = 'x';
        block = tarn_realloc(block, smaller);
        assert_int_equal(block[smaller - 1], 'x');
        size_t slack = smaller > SMALL_MOST ? max_size(PAGE_BYTES, smaller / 4) : smaller / 4;
        assert_in_range(tarn_usable_size(block), smaller, smaller + slack);
    }
    tarn_heap_destroy(heap);
}

TEST(shrinking_in_a_full_heap_succeeds) {
    tarn_heap *heap = limited_heap(64 * KIB);
    void *block = tarn_heap_alloc(heap, 1000), *list = NULL;
    fill(heap, 16, &list);
    assert_ptr_equal(tarn_realloc(block, 10), block);
    assert_true(tarn_resize(block, 900) && !tarn_resize(block, 2000));
    assert_int_equal(tarn_heap_get_stats(heap).refusals, 1);
    tarn_heap_destroy(heap);
}

#define CASE(name) cmocka_unit_test_teardown(name, nothing_is_left)

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(impossible_requests_change_nothing),
        CASE(a_null_heap_is_the_processs),
        CASE(memory_freed_in_one_size_serves_the_others),
        CASE(small_limits_are_useful_and_exact),
        CASE(mixed_sizes_can_use_most_of_a_tight_limit),
        CASE(what_heaps_keep_is_taken_back_before_malloc_is_refused),
        CASE(realloc_keeps_a_block_in_its_heap),
        CASE(the_holes_between_survivors_serve_other_sizes),
        CASE(purged_pages_do_not_count_against_the_limit),
        CASE(holes_serve_under_the_limit_of_the_process_too),
        CASE(a_small_heap_of_many_sizes_is_small),
        CASE(realloc_shrinks_to_fit),
        CASE(shrinking_in_a_full_heap_succeeds),
        CASE(uses_nest),
        CASE(survivors_of_a_release_outgrow_the_limit_and_end_the_heap),
        CASE(a_trim_reaches_between_survivors),
        CASE(a_visitor_may_allocate_free_and_stop),
        CASE(a_pair_of_calls_takes_no_lock),
        CASE(the_limit_callback_may_free_into_the_heap_that_asks),
        CASE(a_refusal_by_the_system_loses_nothing),
        CASE(partly_purged_spans_do_not_pass_for_warm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
