/* Each system keeps the promises of src/os, and the engine sees its threads end. */
#include "support/test.h"

#include "central/shard.h"
#include "malloc/mode.h"
#include "os/memory.h"
#include "os/process.h"
#include "os/stack.h"
#include "page/page.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <tarn/malloc.h>

static void assert_filled(const char *start, size_t size, int value) {
    for (size_t i = 0; i < size; i += 512) assert_int_equal(start[i], value);
}

/* An emulator that was asked for large pages must really have them. */
TEST(page_size_is_the_systems) {
    const char *expected = os_environment("EXPECTED_PAGE_SIZE");
    if (expected) assert_int_equal(os_page_size, strtoul(expected, NULL, 10));
    assert_true(is_power_of_two(os_page_size));
}

TEST(mappings_are_aligned_and_zero) {
    for (size_t alignment = os_page_size; alignment <= 16 * MIB; alignment *= 2) {
        char *start = os_map(3 * os_page_size, alignment);
        assert_non_null(start);
        assert_int_equal((uintptr_t)start % alignment, 0);
        assert_filled(start, 3 * os_page_size, 0);
        assert_true(os_unmap(start, 3 * os_page_size));
    }
    assert_null(os_map(align_down(SIZE_MAX, os_page_size), 2 * MIB));
}

TEST(purging_zeroes_only_its_range) {
    for (size_t size = os_page_size; size <= 4 * MIB; size *= 4) {
        char *start = os_map(3 * size, 0);
        memset(start, 1, 3 * size);
        assert_true(os_purge(start + size, size));
        assert_filled(start, size, 1);
        assert_filled(start + size, size, 0);
        assert_filled(start + 2 * size, size, 1);
        assert_true(os_unmap(start, 3 * size));
    }
}

TEST(a_mapping_is_unmapped_in_parts) {
    char *start = os_map(3 * MIB, 0);
    memset(start, 1, 3 * MIB);
    assert_true(os_unmap(start + MIB, MIB));
    assert_filled(start, MIB, 1);
    assert_true(os_unmap(start, MIB));
    assert_filled(start + 2 * MIB, MIB, 1);
    assert_true(os_unmap(start + 2 * MIB, MIB));
}

TEST(neighbours_in_open_space_merge) {
    char *open = os_open_space();
    assert_non_null(open);
    char *start = (char *)align_up((uintptr_t)open + 512 * MIB, 2 * MIB);
    assert_true(os_map_at(start, 2 * MIB));
    assert_true(os_map_at(start + 2 * MIB, 2 * MIB));
    memset(start, 1, 4 * MIB);
    assert_false(os_map_at(start - MIB, 2 * MIB));
    assert_true(os_unmap(start + MIB, 2 * MIB));
    assert_true(os_map_at(start + MIB, 2 * MIB));
    assert_filled(start, MIB, 1);
    assert_filled(start + MIB, 2 * MIB, 0);
    assert_true(os_unmap(start, 4 * MIB));
}

enum { PLACES = 2000 };
static _Atomic size_t places_won;

static void *claim_places(void *start) {
    for (size_t i = 0; i < PLACES; i++)
        places_won += os_map_at((char *)start + i * 64 * KIB, 64 * KIB);
    return NULL;
}

TEST(each_place_goes_to_one_thread) {
    char *open = os_open_space();
    if (!open) return;
    void *start = (void *)align_up((uintptr_t)open + 512 * MIB, 2 * MIB);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, claim_places, start), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
    assert_int_equal(places_won, PLACES);
    assert_true(os_unmap(start, 64 * KIB * PLACES));
}

TEST(a_move_leaves_its_source_usable) {
    char *from = os_map(4 * MIB, 2 * MIB), *to = os_map(4 * MIB, 2 * MIB);
    memset(from, 1, 4 * MIB);
    bool moved = os_move(from, to, 4 * MIB);
    assert_filled(to, 4 * MIB, moved);
    assert_filled(from, 4 * MIB, !moved);
    memset(from, 2, 4 * MIB);
    assert_true(os_purge(from, 4 * MIB));
    assert_filled(from, 4 * MIB, 0);
    assert_true(os_unmap(from, 4 * MIB) && os_unmap(to, 4 * MIB));
}

TEST(residence_takes_a_byte_for_each_page) {
    unsigned char pages[] = {9, 9, 9, 9};
    char *start = os_map(3 * os_page_size, 0);
    memset(start + os_page_size, 1, os_page_size);
    assert_true(os_resident(start, 3 * os_page_size, pages));
    assert_true(!(pages[0] & 1) && pages[1] & 1 && !(pages[2] & 1));
    assert_int_equal(pages[3], 9);
}

static void *inner_frames[64];
static size_t inner_count;

static NOINLINE void *capture_inside(void) {
    inner_count = os_stack_capture(inner_frames, COUNT_OF(inner_frames));
    return __builtin_return_address(0);
}

TEST(a_stack_names_its_callers) {
    void *caller = capture_inside();
    size_t found = 0;
    for (size_t i = 0; i < inner_count; i++) found += inner_frames[i] == caller;
    assert_int_equal(found, 1);
}

static void *fill_cache(void *unused) {
    void *blocks[1000];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) blocks[i] = tarn_malloc(16 + i);
    for (size_t i = 0; i < COUNT_OF(blocks); i++) tarn_free(blocks[i]);
    return unused;
}

static pthread_key_t late_key;

static void free_late(void *block) {
    tarn_free(block);
    fill_cache(NULL);
}

static void *leave_destructor(void *unused) {
    pthread_setspecific(late_key, tarn_malloc(100));
    return fill_cache(unused);
}

TEST(ended_threads_leave_nothing) {
    assert_int_equal(pthread_key_create(&late_key, free_late), 0);
    fill_cache(NULL);
    tarn_trim();
    size_t taken = page_counts().taken;
    for (int i = 0; i < 50; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, leave_destructor, NULL), 0);
        assert_int_equal(pthread_join(thread, NULL), 0);
    }
    tarn_trim();
    assert_int_equal(shards_population(), 1);
    assert_int_equal(page_counts().taken, taken);
}

int main(void) {
    engine_ensure_started();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(page_size_is_the_systems),
        cmocka_unit_test(mappings_are_aligned_and_zero),
        cmocka_unit_test(purging_zeroes_only_its_range),
        cmocka_unit_test(a_mapping_is_unmapped_in_parts),
        cmocka_unit_test(neighbours_in_open_space_merge),
        cmocka_unit_test(each_place_goes_to_one_thread),
        cmocka_unit_test(a_move_leaves_its_source_usable),
        cmocka_unit_test(residence_takes_a_byte_for_each_page),
        cmocka_unit_test(a_stack_names_its_callers),
        cmocka_unit_test(ended_threads_leave_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
