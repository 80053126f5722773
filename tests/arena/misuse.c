/* The misuses of an arena that a release build stops. */
#include "support/process.h"

#include <tarn/tarn.h>

static void nothing(void *argument) { (void)argument; }
static void destroy(void *arena) { tarn_arena_destroy(arena); }

static void foreign_mark(void) {
    tarn_arena_rewind(tarn_arena_create(NULL), tarn_arena_get_mark(tarn_arena_create(NULL)));
}

static void mark_from_before_reset(void) {
    tarn_arena *arena = tarn_arena_create(NULL);
    tarn_arena_mark mark = tarn_arena_get_mark(arena);
    tarn_arena_reset(arena);
    tarn_arena_rewind(arena, mark);
}

static void rewind_forwards(bool with_cleanup) {
    tarn_arena *arena = tarn_arena_create(NULL);
    tarn_arena_alloc(arena, 1);
    tarn_arena_mark early = tarn_arena_get_mark(arena);
    if (with_cleanup)
        tarn_arena_defer(arena, nothing, NULL);
    else
        tarn_arena_alloc(arena, 10000);
    tarn_arena_mark late = tarn_arena_get_mark(arena);
    tarn_arena_rewind(arena, early);
    tarn_arena_rewind(arena, late);
}

static void mark_without_its_cleanup(void) { rewind_forwards(true); }
static void mark_without_its_chunk(void) { rewind_forwards(false); }

static void cleanup_destroys_its_arena(void) {
    tarn_arena *arena = tarn_arena_create(NULL);
    tarn_arena_defer(arena, destroy, arena);
    tarn_arena_reset(arena);
}

static void cleanup_destroys_the_parent(void) {
    tarn_arena *parent = tarn_arena_create(NULL);
    tarn_arena *child = tarn_arena_create(&(tarn_arena_options){.parent = parent});
    tarn_arena_defer(child, destroy, parent);
    tarn_arena_destroy(child);
}

static void block_goes_to_free(void) {
    tarn_arena *arena = tarn_arena_create(NULL);
    tarn_free((char *)tarn_arena_alloc(arena, 16000) + 9600);
}

TEST(bad_marks_stop_the_program) {
    assert_stops(foreign_mark, "it belongs to another arena");
    assert_stops(mark_from_before_reset, "has been reset since");
    assert_stops(mark_without_its_cleanup, "rewound to an earlier one");
    assert_stops(mark_without_its_chunk, "rewound to an earlier one");
}

TEST(a_cleanup_may_not_end_what_is_running_it) {
    assert_stops(cleanup_destroys_its_arena, "a cleanup of the arena");
    assert_stops(cleanup_destroys_the_parent, "a cleanup of the arena");
}

TEST(free_refuses_an_arenas_block) { assert_stops(block_goes_to_free, "belongs to an arena"); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_marks_stop_the_program),
        cmocka_unit_test(a_cleanup_may_not_end_what_is_running_it),
        cmocka_unit_test(free_refuses_an_arenas_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
