/* The extended calls of <tarn/malloc.h>. This runs under each mode that TARN_OPTIONS can choose. */
#include "runtime/options.h"

#undef KIB
#undef MIB
#undef COUNT_OF
#include "extended/pattern.h"
#include "support/process.h"

#include <tarn/tarn.h>

#include <pthread.h>
#include <sys/mman.h>

static void check_good_size(size_t alignment, size_t size, bool exact) {
    size_t good = tarn_aligned_good_size(alignment, size);
    if (alignment <= 16) assert_int_equal(tarn_good_size(size), good);
    void *block = tarn_aligned_alloc(alignment, size);
    assert_in_range(good, size, tarn_usable_size(block));
    if (exact) assert_int_equal(good, tarn_usable_size(block));
    assert_int_equal(tarn_aligned_good_size(alignment, good), good);
    tarn_free_sized(block, size);
}

static void check_good_sizes(bool exact) {
    for (size_t alignment = 1; alignment <= 64 * KIB; alignment *= 2)
        for (size_t size = 0; size < 200 * KIB; size += 1 + size / 24)
            check_good_size(alignment, size, exact);
}

TEST(good_size_is_the_usable_size) {
    tarn_free(tarn_malloc(1));
    check_good_sizes(!options.guard_sample);
    check_good_size(1, 40 * MIB + 1, !options.guard_sample);
    assert_int_equal(tarn_good_size(SIZE_MAX - 1), SIZE_MAX - 1);
    assert_int_equal(tarn_aligned_good_size(24, 100), 100);
}

TEST(good_size_is_never_too_much_in_a_private_heap) {
    tarn_heap *heap = tarn_heap_create(NULL);
    tarn_heap_use(heap);
    check_good_sizes(false);
    tarn_heap_destroy(heap);
}

TEST(aligned_calloc_clears_what_was_used) {
    for (size_t alignment = 1; alignment <= 64 * KIB; alignment *= 4) {
        for (size_t size = 1; size < MIB; size *= 3) {
            tarn_free(memset(tarn_aligned_alloc(alignment, 2 * size), 1, 2 * size));
            void *block = tarn_aligned_calloc(alignment, 2, size);
            assert_int_equal((uintptr_t)block % alignment, 0);
            assert_true(is_zero(block, 0, 2 * size));
            tarn_free_sized(block, 2 * size);
        }
    }
}

TEST(bad_requests_change_nothing) {
    assert_fails(tarn_aligned_calloc(24, 1, 1), EINVAL);
    assert_fails(tarn_aligned_calloc(64, SIZE_MAX / 2 + 2, 2), ENOMEM);
    assert_false(tarn_resize(NULL, 1));
    assert_null(tarn_defragment(NULL));
    for (size_t size = 100; size < 10 * MIB; size *= 40) {
        void *block = tarn_aligned_realloc(NULL, 64, size);
        fill(block, size, 0);
        assert_fails(tarn_aligned_realloc(block, 0, 10), EINVAL);
        assert_fails(tarn_aligned_realloc(block, 48, 10), EINVAL);
        assert_fails(tarn_aligned_realloc(block, 64, SIZE_MAX - 9), ENOMEM);
        assert_fails(tarn_aligned_realloc(block, 64 * KIB, SIZE_MAX - 9), ENOMEM);
        assert_fails(tarn_aligned_realloc(block, SIZE_MAX / 2 + 1, 10), ENOMEM);
        errno = EDOM;
        assert_false(tarn_resize(block, SIZE_MAX - 9));
        assert_int_equal(errno, EDOM);
        assert_true(is_filled(block, size, 0));
        assert_null(tarn_aligned_realloc(block, 64, 0));
    }
}

static void resize_at_random(tarn_heap *heap) {
    struct {
        void *block;
        size_t size;
    } held[32];
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(held); i++)
        fill(held[i].block = tarn_heap_alloc(heap, held[i].size = 40), 40, i);
    for (int step = 0; step < 3000; step++) {
        size_t i = random_below(&seed, COUNT_OF(held)), size = random_size(&seed);
        size_t alignment = (size_t)1 << random_below(&seed, 16);
        size_t usable = tarn_usable_size(held[i].block);
        if (step % 2) {
            held[i].block = tarn_aligned_realloc(held[i].block, alignment, size);
            assert_int_equal((uintptr_t)held[i].block % alignment, 0);
        } else if (!tarn_resize(held[i].block, size)) {
            assert_true(size > usable || options.guard_pages);
            assert_int_equal(tarn_usable_size(held[i].block), usable);
            size = held[i].size;
        }
        held[i].block = tarn_defragment(held[i].block);
        assert_true(tarn_usable_size(held[i].block) >= size);
        assert_true(is_filled(held[i].block, size < held[i].size ? size : held[i].size, i));
        fill(held[i].block, tarn_usable_size(held[i].block), i);
        held[i].size = size;
    }
    if (heap) assert_int_equal(tarn_heap_get_stats(heap).blocks, COUNT_OF(held));
    for (size_t i = 0; i < COUNT_OF(held); i++) tarn_free_sized(held[i].block, held[i].size);
}

TEST(resizing_keeps_contents_and_alignment) {
    size_t before = tarn_stats_usage().allocated;
    resize_at_random(NULL);
    if (!options.debug) assert_int_equal(tarn_stats_usage().allocated, before);
}

TEST(resizing_keeps_a_block_in_its_private_heap) {
    tarn_heap *heap = tarn_heap_create(NULL);
    resize_at_random(heap);
    tarn_trim();
    assert_int_equal(tarn_heap_get_stats(heap).used, 0);
    assert_int_equal(tarn_heap_get_stats(heap).backing, 0);
    tarn_heap_destroy(heap);
}

static void shrink_and_grow_again(tarn_heap *heap) {
    char *block = tarn_heap_alloc(heap, 8 * MIB);
    assert_true(tarn_resize(block, 3 * MIB));
    assert_in_range(tarn_usable_size(block), 3 * MIB, 3 * MIB + 8 * KIB);
    assert_true(tarn_resize(block, 6 * MIB));
    memset(block, 1, 6 * MIB);
    assert_true(tarn_resize(block, 0));
    tarn_free_sized(block, 0);
}

TEST(a_large_block_shrinks_and_grows_again_in_place) {
    if (options.guard_pages) skip();
    tarn_heap *heap = tarn_heap_create(NULL);
    shrink_and_grow_again(NULL);
    shrink_and_grow_again(heap);
    tarn_heap_destroy(heap);
}

TEST(growth_in_place_keeps_to_the_limit_of_a_private_heap) {
    if (options.guard_pages) skip();
    tarn_heap *heap = tarn_heap_create(&(tarn_heap_options){.limit = 8 * MIB});
    void *block = tarn_heap_alloc(heap, 8 * MIB);
    assert_true(tarn_resize(block, 4 * MIB));
    assert_non_null(tarn_heap_alloc(heap, MIB));
    assert_false(tarn_resize(block, 8 * MIB));
    assert_int_equal(tarn_heap_get_stats(heap).backing, 5 * MIB);
    tarn_heap_destroy(heap);
}

TEST(small_steps_move_an_aligned_block_seldom) {
    if (options.guard_pages) skip();
    for (size_t alignment = 64; alignment <= 64 * KIB; alignment *= 32) {
        void *block = NULL;
        size_t moves = 0;
        for (size_t size = 8 * KIB; size < 2 * MIB; size += 256) {
            void *grown = tarn_aligned_realloc(block, alignment, size);
            moves += grown != block;
            block = grown;
        }
        assert_in_range(moves, 1, 60);
        tarn_free(block);
    }
}

TEST(owns_tells_its_blocks_from_all_else) {
    static char global;
    char local, *foreign = mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *from_libc = malloc(100);
    const void *others[] = {NULL, (void *)1, (void *)-1, &global, &local, foreign, from_libc};
    for (size_t i = 0; i < COUNT_OF(others); i++) assert_false(tarn_owns(others[i]));
    free(from_libc);
    munmap(foreign, MIB);

    tarn_heap *heap = tarn_heap_create(NULL);
    for (size_t size = 1; size < 64 * MIB; size *= 7) {
        char *blocks[] = {tarn_malloc(size), tarn_heap_alloc(heap, size)};
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            assert_true(tarn_owns(blocks[i]) && tarn_owns(blocks[i] + size - 1));
            for (unsigned bit = 43; bit < 8 * sizeof(void *); bit++) /* the page map wraps there */
                assert_false(tarn_owns((void *)((uintptr_t)blocks[i] ^ (uintptr_t)1 << bit)));
            tarn_free(blocks[i]);
        }
    }
    tarn_heap_destroy(heap);
}

static _Atomic(char *) latest;
static _Atomic bool finished;

static void *map_and_unmap(void *unused) {
    for (int i = 0; i < 50; i++) {
        latest = tarn_calloc(1, 20 * MIB);
        tarn_free(latest);
        tarn_trim();
    }
    finished = true;
    return unused;
}

TEST(owns_may_be_asked_while_memory_comes_and_goes) {
    char *kept = tarn_malloc(100);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, map_and_unmap, NULL), 0);
    for (size_t offset = 0; !finished; offset = (offset + MIB) % (40 * MIB)) {
        tarn_owns((void *)((uintptr_t)latest + offset));
        assert_true(tarn_owns(kept));
    }
    pthread_join(thread, NULL);
    tarn_free(kept);
}

static void *freed(void) {
    void *block = tarn_malloc(100);
    tarn_free(block);
    return block;
}

static void resize_freed(void) { tarn_resize(freed(), 50); }
static void realign_freed(void) { tarn_aligned_realloc(freed(), 64, 50); }
static void defragment_freed(void) { tarn_defragment(freed()); }
static void defragment_foreign(void) { tarn_defragment(&finished); }

static void resize_over_damage(void) {
    char *block = tarn_malloc(100);
    block[100] = 0;
    tarn_resize(block, 104);
}

TEST(misuse_stops_the_program) {
    assert_stops(resize_freed, "free");
    assert_stops(realign_freed, "free");
    assert_stops(defragment_freed, "free");
    assert_stops(defragment_foreign, "invalid");
    if (options.debug) assert_stops(resize_over_damage, "overflow");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(good_size_is_the_usable_size),
        cmocka_unit_test(good_size_is_never_too_much_in_a_private_heap),
        cmocka_unit_test(aligned_calloc_clears_what_was_used),
        cmocka_unit_test(bad_requests_change_nothing),
        cmocka_unit_test(resizing_keeps_contents_and_alignment),
        cmocka_unit_test(resizing_keeps_a_block_in_its_private_heap),
        cmocka_unit_test(a_large_block_shrinks_and_grows_again_in_place),
        cmocka_unit_test(growth_in_place_keeps_to_the_limit_of_a_private_heap),
        cmocka_unit_test(small_steps_move_an_aligned_block_seldom),
        cmocka_unit_test(owns_tells_its_blocks_from_all_else),
        cmocka_unit_test(misuse_stops_the_program),
        cmocka_unit_test(owns_may_be_asked_while_memory_comes_and_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
