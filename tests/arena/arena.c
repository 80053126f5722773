/* What an arena promises, one promise at a time. */
#include "support/process.h"

#include "os/memory.h"
#include "page/page.h"

#include <tarn/tarn.h>

#include <errno.h>
#include <stdio.h>

static size_t backing(tarn_arena *arena) { return tarn_arena_get_stats(arena).backing; }
static size_t used(tarn_arena *arena) { return tarn_arena_get_stats(arena).used; }

static tarn_arena *create(tarn_arena_options options) {
    tarn_arena *arena = tarn_arena_create(&options);
    assert_non_null(arena);
    return arena;
}

/* Allocates up to `most` bytes in blocks of 64, and returns how many it got. */
static size_t fill(tarn_arena *arena, size_t most) {
    size_t total = 0;
    for (char *block; total < most && (block = tarn_arena_alloc(arena, 64)); total += 64)
        *block = 1;
    return total;
}

static int nothing_is_left(void **state) {
    (void)state;
    tarn_trim();
    return page_counts().taken != 0;
}

TEST(blocks_are_adjacent_and_small_ones_are_packed) {
    tarn_arena *arena = tarn_arena_create(NULL);
    assert_int_equal(backing(arena), 0);
    char *first = tarn_arena_alloc(arena, 0), *second = tarn_arena_alloc(arena, 17);
    for (size_t i = 0; i < 100; i++) tarn_arena_aligned_alloc(arena, 1, 3);
    assert_ptr_equal(second, first + 16);
    assert_ptr_equal(tarn_arena_alloc(arena, 1), second + 32);
    assert_int_equal(used(arena), 64 + 300);
    tarn_arena_destroy(arena);
    tarn_arena_destroy(NULL);
}

TEST(impossible_requests_change_nothing) {
    tarn_arena *arena = tarn_arena_create(NULL);
    char *big = tarn_arena_alloc(arena, MIB), *block = tarn_arena_alloc(arena, 16);
    size_t before = backing(arena);
    for (size_t less = 0; less < 20000; less += 1 + less / 32) {
        assert_fails(tarn_arena_alloc(arena, SIZE_MAX - less), ENOMEM);
        assert_fails(tarn_arena_aligned_alloc(arena, 1, SIZE_MAX - less), ENOMEM);
        assert_fails(tarn_arena_aligned_alloc(arena, 4096, SIZE_MAX - less), ENOMEM);
        assert_fails(tarn_arena_realloc(arena, block, 16, SIZE_MAX - less), ENOMEM);
        assert_fails(tarn_arena_realloc(arena, big, MIB, SIZE_MAX - less), ENOMEM);
    }
    assert_fails(tarn_arena_calloc(arena, SIZE_MAX / 2 + 2, 2), ENOMEM);
    assert_fails(tarn_arena_aligned_alloc(arena, SIZE_MAX / 2 + 1, 1), ENOMEM);
    assert_fails(tarn_arena_aligned_alloc(arena, 0, 1), EINVAL);
    assert_fails(tarn_arena_aligned_alloc(arena, 12, 1), EINVAL);
    assert_fails(tarn_arena_aligned_alloc(arena, 48, 1), EINVAL);
    assert_int_equal(tarn_arena_defer(arena, NULL, NULL), -1);
    assert_int_equal(backing(arena), before);
    assert_ptr_equal(tarn_arena_alloc(arena, 1), block + 16);
    tarn_arena_destroy(arena);

    assert_fails(tarn_arena_create(&(tarn_arena_options){.reserved[1] = 1}), EINVAL);
    assert_fails(tarn_arena_create(&(tarn_arena_options){.confined = true}), EINVAL);
    assert_fails(tarn_arena_create(&(tarn_arena_options){.buffer_size = 1}), EINVAL);
    tarn_arena_options endless = {.buffer = &before, .buffer_size = SIZE_MAX};
    assert_fails(tarn_arena_create(&endless), EINVAL);
}

TEST(the_newest_block_grows_and_is_freed_in_place) {
    tarn_arena *arena = tarn_arena_create(NULL);
    char *block = tarn_arena_realloc(arena, NULL, 0, 10);
    tarn_arena_strdup(arena, "packed at the other end");
    assert_ptr_equal(tarn_arena_realloc(arena, block, 10, 4000), block);
    assert_ptr_equal(tarn_arena_realloc(arena, block, 4000, 20), block);
    char *next = tarn_arena_alloc(arena, 1);
    assert_ptr_equal(next, block + 32);
    tarn_arena_free(arena, block, 20);
    tarn_arena_free(arena, NULL, 20);
    tarn_arena_free(arena, next, 1);
    assert_ptr_equal(tarn_arena_alloc(arena, 1), next);
    tarn_arena_destroy(arena);
}

TEST(a_buffer_that_grows_in_small_steps_leaves_little_behind) {
    tarn_arena *arena = tarn_arena_create(NULL);
    char *buffer = NULL;
    for (size_t size = 0; size < 8 * MIB; size += 100) {
        buffer = tarn_arena_realloc(arena, buffer, size, size + 100);
        buffer[size] = (char)(size / 100);
    }
    for (size_t size = 0; size < 8 * MIB; size += 100)
        assert_true(buffer[size] == (char)(size / 100));
    assert_in_range(backing(arena), 8 * MIB, 11 * MIB);
    tarn_arena_destroy(arena);
}

TEST(big_buffers_are_freed_early) {
    tarn_arena *arena = create((tarn_arena_options){.limit = MIB});
    fill(arena, 200 * KIB);
    for (size_t i = 0; i < 100; i++) {
        size_t size = 64 * KIB + 1 + i * 5000;
        void *buffer = tarn_arena_alloc(arena, size);
        assert_non_null(buffer);
        assert_non_null(tarn_arena_alloc(arena, 1));
        size_t before = backing(arena);
        tarn_arena_free(arena, buffer, size);
        assert_true(backing(arena) + size <= before);
    }
    tarn_arena_destroy(arena);
}

TEST(strings_are_copied_and_formatted) {
    tarn_arena *arena = tarn_arena_create(NULL);
    const char unterminated[3] = {'a', 'b', 'c'};
    assert_string_equal(tarn_arena_strdup(arena, ""), "");
    assert_string_equal(tarn_arena_strndup(arena, unterminated, 3), "abc");
    assert_string_equal(tarn_arena_strndup(arena, "ab", SIZE_MAX), "ab");
    assert_string_equal(tarn_arena_printf(arena, "%s-%d", "100%", 7), "100%-7");
    for (int width = 500; width < 100000; width += width < 520 ? 1 : width) {
        char *text = tarn_arena_printf(arena, "%*d", width, 42);
        assert_int_equal(strlen(text), width);
        assert_string_equal(text + width - 3, " 42");
    }
    size_t before = used(arena);
    assert_fails(tarn_arena_printf(arena, "%ls", L"\xD800"), EILSEQ);
    assert_int_equal(used(arena), before);
    tarn_arena_destroy(arena);
}

TEST(a_callers_buffer_comes_first) {
    _Alignas(16) char buffer[1024];
    for (size_t offset = 0; offset < 16; offset++) {
        tarn_arena_options options = {.buffer = buffer + offset, .buffer_size = 1024 - offset};
        options.confined = true;
        tarn_arena *arena = create(options);
        assert_int_equal(fill(arena, MIB), offset ? 960 : 1024);
        assert_fails(tarn_arena_alloc(arena, MIB), ENOMEM);
        assert_int_equal(backing(arena), 0);
        tarn_arena_destroy(arena);

        options.confined = false;
        arena = create(options);
        assert_int_equal(fill(arena, MIB), MIB);
        tarn_arena_reset(arena);
        assert_ptr_equal(tarn_arena_alloc(arena, 1), buffer + (offset ? 16 : 0));
        tarn_arena_destroy(arena);
    }
}

TEST(all_of_a_limit_can_be_used_again_and_again) {
    static const size_t limits[] = {64, 4096, 8192, 40 * KIB, MIB, 5 * MIB};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        tarn_arena *arena = create((tarn_arena_options){.limit = limits[i]});
        for (size_t round = 0; round < 3; round++) {
            assert_int_equal(fill(arena, SIZE_MAX), limits[i]);
            tarn_arena_reset(arena);
            assert_fails(tarn_arena_alloc(arena, limits[i] + 1), ENOMEM);
            assert_non_null(tarn_arena_alloc(arena, limits[i]));
            tarn_arena_reset(arena);
        }
        tarn_arena_destroy(arena);
    }
}

TEST(a_limit_counts_descendants) {
    tarn_arena *parent = create((tarn_arena_options){.limit = MIB});
    tarn_arena *child = create((tarn_arena_options){.parent = parent, .limit = 256 * KIB});
    tarn_arena *grandchild = create((tarn_arena_options){.parent = child});
    tarn_arena *sibling = create((tarn_arena_options){.parent = parent, .limit = 9 * MIB});
    assert_int_equal(fill(grandchild, SIZE_MAX), 256 * KIB);
    assert_int_equal(fill(sibling, SIZE_MAX), 768 * KIB);
    assert_fails(tarn_arena_alloc(parent, 1), ENOMEM);
    tarn_arena_reset(sibling);
    tarn_arena_destroy(child);
    assert_int_equal(fill(parent, SIZE_MAX), MIB);
    tarn_arena_destroy(parent);
}

static tarn_arena *ending;
static char order[16];

static void note(void *letter) { order[strlen(order)] = *(char *)letter; }

static void note_and_defer(void *letter) {
    note(letter);
    tarn_arena_defer(ending, note, tarn_arena_strdup(ending, "d"));
    tarn_arena_defer(create((tarn_arena_options){.parent = ending}), note, "c");
}

TEST(children_end_first_and_cleanups_may_add_more) {
    ending = tarn_arena_create(NULL);
    tarn_arena_cleanup room;
    tarn_arena_defer(create((tarn_arena_options){.parent = ending}), note, "a");
    tarn_arena_defer_in(ending, &room, note, tarn_arena_strdup(ending, "e"));
    tarn_arena_defer(ending, note_and_defer, "b");
    tarn_arena_reset(ending);
    tarn_arena_destroy(ending);
    assert_string_equal(order, "abcde");
}

TEST(a_family_may_be_very_deep) {
    tarn_arena *root = tarn_arena_create(NULL), *last = root;
    for (size_t i = 0; i < 100000; i++) last = create((tarn_arena_options){.parent = last});
    assert_non_null(tarn_arena_alloc(last, 1));
    assert_int_equal(backing(root), PAGE_BYTES);
    tarn_arena_destroy(root);
}

TEST(a_reset_keeps_the_usual_need_but_not_a_peak) {
    tarn_arena *arena = tarn_arena_create(NULL);
    fill(arena, 64 * MIB);
    size_t at_peak = resident_bytes();
    tarn_arena_reset(arena);
    assert_true(backing(arena) <= 128 * KIB);
    assert_true(resident_bytes() + 48 * MIB < at_peak);
    for (size_t task = 0; task < 5; task++) {
        size_t before = backing(arena);
        fill(arena, 2 * MIB);
        if (task) assert_int_equal(backing(arena), before);
        tarn_arena_reset(arena);
    }
    fill(arena, KIB);
    tarn_arena_reset(arena);
    assert_true(backing(arena) <= 128 * KIB);
    tarn_arena_destroy(arena);
}

static bool maps_fail(enum os_call call) { return call == OS_MAP; }

TEST(a_refusal_by_the_system_loses_nothing) {
    tarn_arena *arena = tarn_arena_create(NULL);
    char *text = tarn_arena_strdup(arena, "kept");
    os_should_fail = maps_fail;
    assert_fails(tarn_arena_alloc(arena, 1024 * MIB), ENOMEM);
    os_should_fail = NULL;
    assert_int_equal(backing(arena), PAGE_BYTES);
    tarn_set_limit(MIB);
    size_t got = fill(arena, SIZE_MAX);
    tarn_set_limit(0);
    assert_in_range(got, MIB - 128 * KIB, backing(arena));
    assert_true(backing(arena) <= MIB);
    assert_string_equal(text, "kept");
    tarn_arena_destroy(arena);
}

#define CASE(name) cmocka_unit_test_teardown(name, nothing_is_left)

static void add_one(void *count) { ++*(int *)count; }

TEST(cancelling_withdraws_the_newest_match_and_leaves_marks_valid) {
    tarn_arena *arena = create((tarn_arena_options){0});
    int twice = 0, marked = 0;
    for (int i = 0; i < 2; i++) assert_int_equal(tarn_arena_defer(arena, add_one, &twice), 0);
    assert_int_equal(tarn_arena_defer(arena, add_one, &marked), 0);
    tarn_arena_mark mark = tarn_arena_get_mark(arena);
    assert_true(tarn_arena_cancel(arena, add_one, &marked));
    assert_true(tarn_arena_cancel(arena, add_one, &twice));
    assert_false(tarn_arena_cancel(arena, NULL, &marked));
    tarn_arena_rewind(arena, mark);
    assert_int_equal(twice, 0);
    tarn_arena_destroy(arena);
    assert_int_equal(twice, 1);
    assert_int_equal(marked, 0);
}

TEST(the_peak_outlasts_a_reset) {
    tarn_arena *arena = create((tarn_arena_options){0});
    tarn_arena *child = create((tarn_arena_options){.parent = arena});
    assert_non_null(tarn_arena_alloc(arena, MIB));
    assert_non_null(tarn_arena_alloc(child, 2 * MIB));
    size_t most = backing(arena);
    tarn_arena_reset(arena);
    assert_int_equal(backing(arena), 0);
    assert_int_equal(tarn_arena_get_stats(arena).peak, most);
    assert_in_range(most, 3 * MIB, 3 * MIB + 32 * KIB);
    tarn_arena_destroy(arena);
}

TEST(the_rest_of_a_chunk_takes_little_of_a_limit) {
    tarn_arena *arena = create((tarn_arena_options){.limit = 256 * KIB});
    fill(arena, 65 * KIB);
    assert_non_null(tarn_arena_alloc(arena, 176 * KIB));
    tarn_arena_destroy(arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(blocks_are_adjacent_and_small_ones_are_packed),
        CASE(impossible_requests_change_nothing),
        CASE(the_newest_block_grows_and_is_freed_in_place),
        CASE(a_buffer_that_grows_in_small_steps_leaves_little_behind),
        CASE(big_buffers_are_freed_early),
        CASE(strings_are_copied_and_formatted),
        CASE(a_callers_buffer_comes_first),
        CASE(all_of_a_limit_can_be_used_again_and_again),
        CASE(a_limit_counts_descendants),
        CASE(children_end_first_and_cleanups_may_add_more),
        CASE(cancelling_withdraws_the_newest_match_and_leaves_marks_valid),
        CASE(the_peak_outlasts_a_reset),
        CASE(the_rest_of_a_chunk_takes_little_of_a_limit),
        CASE(a_family_may_be_very_deep),
        CASE(a_reset_keeps_the_usual_need_but_not_a_peak),
        CASE(a_refusal_by_the_system_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
