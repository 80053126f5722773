/* A limit counts only the memory that is held: pages between survivors are given back before it
 * refuses, and count again before they are used. */
#include "check.h"

#include "page/page.h"

#include <string.h>
#include <tarn/tarn.h>

#define LIMIT (4 * MIB)
enum { SIZE = 64, MOST = 2 * LIMIT / SIZE };

static void *blocks[MOST];

/* Survivors lie eight OS pages apart. */
static size_t spacing(void) { return 8 * os_page_size / SIZE - 12; }

static size_t fill(tarn_multipool *pool, size_t size) {
    size_t count = 0;
    while ((blocks[count] = tarn_multipool_alloc(pool, size))) memset(blocks[count++], 1, size);
    assert_int_equal(errno, ENOMEM);
    check_multipool(pool);
    return count;
}

static void empty(tarn_multipool *pool, size_t count, size_t size) {
    while (count--) tarn_multipool_free(pool, blocks[count], size);
}

static tarn_multipool *thinned_multipool(bool shared) {
    tarn_multipool_options options = {.limit = LIMIT, .shared = shared};
    tarn_multipool *pool = tarn_multipool_create(&options);
    for (size_t i = 0, count = fill(pool, SIZE); i < count; i++)
        if (i % spacing()) tarn_multipool_free(pool, blocks[i], SIZE);
    return pool;
}

TEST(pages_between_survivors_serve_other_sizes) {
    if (os_page_size > PAGE_BYTES) skip();
    static const size_t sizes[] = {96, 200, SIZE, 100000, 72, SIZE};
    for (int shared = 0; shared < 2; shared++) {
        tarn_multipool *pool = thinned_multipool(shared);
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            size_t count = fill(pool, sizes[i]);
            assert_in_range(count * sizes[i], LIMIT * (sizes[i] == SIZE ? 97 : 82) / 100, LIMIT);
            empty(pool, count, sizes[i]);
        }
        assert_true(tarn_multipool_get_stats(pool).peak <= LIMIT);
        tarn_multipool_destroy(pool);
    }
}

TEST(at_the_limit_only_the_resident_pages_of_a_purged_span_are_used) {
    if (os_page_size > PAGE_BYTES) skip();
    tarn_multipool *pool = thinned_multipool(false);
    size_t others = fill(pool, 1000) * 1000, backing = tarn_multipool_get_stats(pool).backing;
    size_t count = fill(pool, SIZE);
    assert_in_range(others + count * SIZE, LIMIT * 98 / 100, LIMIT);
    assert_int_equal(tarn_multipool_get_stats(pool).backing, backing);
    tarn_multipool_destroy(pool);
}

/* Every page keeps survivors, so there is nothing to purge. */
TEST(holes_between_survivors_serve_other_sizes) {
    static const size_t sizes[] = {56, 72, 128, 200, 1000, 48, SIZE};
    for (int shared = 0; shared < 2; shared++) {
        tarn_multipool *pool =
            tarn_multipool_create(&(tarn_multipool_options){.limit = LIMIT, .shared = shared});
        static char *survivors[MOST];
        size_t kept = 0;
        for (size_t i = 0, count = fill(pool, SIZE); i < count; i++)
            if (i % 40)
                tarn_multipool_free(pool, blocks[i], SIZE);
            else
                survivors[kept++] = memset(blocks[i], 2, SIZE);
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            size_t count = fill(pool, sizes[i]);
            assert_in_range(count * sizes[i], LIMIT * 45 / 100, LIMIT);
            assert_int_equal(tarn_multipool_get_stats(pool).used, kept * SIZE + count * sizes[i]);

            empty(pool, count, sizes[i]);
        }
        while (kept--) {
            assert_true(survivors[kept][0] == 2 && survivors[kept][SIZE - 1] == 2);
            tarn_multipool_free(pool, survivors[kept], SIZE);
        }
        tarn_multipool_trim(pool);
        check_multipool(pool);
        assert_int_equal(tarn_multipool_get_stats(pool).backing, 0);
        tarn_multipool_destroy(pool);
    }
}

TEST(shifting_sizes_leave_whole_pages_for_a_large_block) {
    tarn_multipool *pool = tarn_multipool_create(&(tarn_multipool_options){.limit = LIMIT});
    for (size_t size = 40; size <= 128; size += 8) {
        size_t count = LIMIT / 5 / size;
        for (size_t i = 0; i < count; i++)
            assert_non_null(blocks[i] = tarn_multipool_alloc(pool, size));
        for (size_t i = 0; i < count; i++)
            if (i % 30) tarn_multipool_free(pool, blocks[i], size);
    }
    assert_non_null(tarn_multipool_alloc(pool, LIMIT / 4));
    check_multipool(pool);
    tarn_multipool_destroy(pool);
}

static tarn_pool *thinned_pool(const tarn_pool_options *options) {
    tarn_pool *pool = tarn_pool_create(SIZE, options);
    assert_int_equal(tarn_pool_alloc_bulk(pool, blocks, MOST / 4), 0);
    for (size_t i = 0; i < MOST / 4; i++)
        if (i % spacing()) tarn_pool_free(pool, blocks[i]);
    return pool;
}

TEST(purged_pages_ask_the_limit_of_the_process_before_reuse) {
    if (os_page_size > PAGE_BYTES) skip();
    tarn_pool *pool = thinned_pool(NULL);
    tarn_pool_trim(pool);
    assert_in_range(tarn_pool_get_stats(pool).backing, 0, LIMIT / 12);
    tarn_trim();
    tarn_set_limit(MIB);
    size_t count = 0;
    while (tarn_pool_alloc(pool)) count++;
    assert_true(page_counts().held * PAGE_BYTES <= MIB);
    assert_int_equal(tarn_pool_reserve(pool, 1000), -1);
    tarn_set_limit(0);
    assert_in_range(count * SIZE, MIB * 9 / 10, MIB);
    check_pool(pool);
    tarn_pool_destroy(pool);
}

TEST(a_reserve_is_paid_for_and_is_not_purged) {
    tarn_heap *heap = tarn_heap_create(NULL);
    tarn_pool *pool = thinned_pool(&(tarn_pool_options){.shared = true, .heap = heap});
    tarn_pool_trim(pool);
    assert_int_equal(tarn_pool_reserve(pool, MOST / 8), 0);
    tarn_heap_set_limit(heap, 1);
    tarn_trim();
    assert_int_equal(tarn_pool_alloc_bulk(pool, blocks, MOST / 8), 0);
    check_pool(pool);
    tarn_pool_destroy(pool);
    tarn_heap_destroy(heap);
}

static bool move(void *from, void *to, void *context) {
    (void)context;
    return memcpy(to, from, SIZE);
}

TEST(compacting_at_a_limit_uses_the_pages_that_are_held) {
    if (os_page_size > PAGE_BYTES) skip();
    tarn_heap *heap = tarn_heap_create(NULL);
    tarn_pool *pool = thinned_pool(&(tarn_pool_options){.heap = heap});
    tarn_pool_trim(pool);
    size_t before = tarn_pool_get_stats(pool).backing;
    tarn_heap_set_limit(heap, 1);
    tarn_pool_compact(pool, move, NULL);
    assert_in_range(tarn_pool_get_stats(pool).backing, 0, before / 8);
    check_pool(pool);
    tarn_pool_destroy(pool);
    tarn_heap_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pages_between_survivors_serve_other_sizes),
        cmocka_unit_test(at_the_limit_only_the_resident_pages_of_a_purged_span_are_used),
        cmocka_unit_test(purged_pages_ask_the_limit_of_the_process_before_reuse),
        cmocka_unit_test(holes_between_survivors_serve_other_sizes),
        cmocka_unit_test(shifting_sizes_leave_whole_pages_for_a_large_block),
        cmocka_unit_test(a_reserve_is_paid_for_and_is_not_purged),
        cmocka_unit_test(compacting_at_a_limit_uses_the_pages_that_are_held),
    };
    tarn_free(tarn_malloc(1)); /* learns the size of a page */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
