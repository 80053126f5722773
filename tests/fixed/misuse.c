/* The fixed heap, misused: each mistake is named once, and the call changes nothing. */
#include "support/process.h"

#include <tarn/fixed.h>

enum { BLOCKS = 6, SIZE = 100, WORD = sizeof(size_t) };

static _Alignas(16) unsigned char memory[8 * KIB], copy[sizeof memory];
static tarn_fixed *heap;
static unsigned char *blocks[BLOCKS];
static struct {
    int count;
    tarn_fixed_error error;
    const void *address;
} heard;

static void on_error(tarn_fixed_error error, const void *address, void *context) {
    assert_ptr_equal(context, &heard);
    heard.count++;
    heard.error = error;
    heard.address = address;
}

/* A heap with a row of adjacent blocks. */
static void start(bool guards) {
    tarn_fixed_options options = {.on_error = on_error, .context = &heard, .guards = guards};
    memset(memory, 0, sizeof memory);
    heap = tarn_fixed_init_with(memory, sizeof memory, &options);
    for (int i = 0; i < BLOCKS; i++) blocks[i] = tarn_fixed_alloc(heap, SIZE);
    heard.count = 0;
}

static void assert_heard(tarn_fixed_error error, const void *address) {
    assert_int_equal(heard.count, 1);
    assert_string_equal(tarn_fixed_error_text(heard.error), tarn_fixed_error_text(error));
    assert_ptr_equal(heard.address, address);
    heard.count = 0;
}

static void assert_free_fails(void *pointer, tarn_fixed_error error) {
    memcpy(copy, memory, sizeof memory);
    tarn_fixed_free(heap, pointer);
    assert_heard(error, pointer);
    assert_null(tarn_fixed_realloc(heap, pointer, 500));
    assert_heard(error, pointer);
    assert_int_equal(tarn_fixed_usable_size(heap, pointer), 0);
    assert_heard(error, pointer);
    assert_int_equal(memcmp(copy, memory, sizeof memory), 0);
}

static int ignore(void *block, size_t size, bool live, void *context) {
    (void)block, (void)size, (void)live, (void)context;
    return 0;
}

static void assert_inspection_finds(tarn_fixed_error error, const void *address) {
    assert_int_equal(tarn_fixed_check(heap), error);
    assert_heard(error, address);
    assert_int_equal(tarn_fixed_walk(heap, ignore, NULL), -1);
    assert_heard(error, address);
}

TEST(double_free_however_the_block_merged) {
    for (int shape = 0; shape < 8; shape++) {
        start(shape & 4);
        if (shape & 1) tarn_fixed_free(heap, blocks[1]);
        if (shape & 2) tarn_fixed_free(heap, blocks[3]);
        tarn_fixed_free(heap, blocks[2]);
        assert_free_fails(blocks[2], TARN_FIXED_DOUBLE_FREE);
        if (shape & 2) assert_free_fails(blocks[3], TARN_FIXED_DOUBLE_FREE);
    }
}

TEST(stale_pointer_into_a_newer_block) {
    start(false);
    tarn_fixed_free(heap, blocks[1]);
    tarn_fixed_free(heap, blocks[2]);
    assert_ptr_equal(tarn_fixed_alloc(heap, 2 * SIZE), blocks[1]);
    assert_free_fails(blocks[2], TARN_FIXED_BAD_POINTER);
}

TEST(interior_and_foreign_pointers) {
    for (int guards = 0; guards < 2; guards++) {
        start(guards);
        for (int offset = 1; offset < SIZE; offset++)
            assert_free_fails(blocks[1] + offset, TARN_FIXED_BAD_POINTER);
        assert_free_fails(copy + 64, TARN_FIXED_BAD_POINTER);
        assert_free_fails(heap, TARN_FIXED_BAD_POINTER);
        assert_free_fails(memory + sizeof memory, TARN_FIXED_BAD_POINTER);
        tarn_fixed *inner = tarn_fixed_init(tarn_fixed_alloc(heap, 4 * KIB), 4 * KIB);
        for (int i = 0; i < 3; i++)
            assert_free_fails(tarn_fixed_alloc(inner, SIZE), TARN_FIXED_BAD_POINTER);
    }
}

TEST(any_changed_byte_of_a_tag) {
    /* With 32-bit tags, one change in a few million would pass, depending on the heap's address. */
    if (WORD < 8) skip();
    start(false);
    for (unsigned char *byte = blocks[2] - WORD; byte < blocks[2]; byte++) {
        for (int change = 1; change < 256; change++) {
            *byte ^= change;
            assert_free_fails(blocks[1], TARN_FIXED_BROKEN_TAG);
            assert_free_fails(blocks[2], TARN_FIXED_BROKEN_TAG);
            assert_inspection_finds(TARN_FIXED_BROKEN_TAG, blocks[2]);
            *byte ^= change;
        }
    }
}

TEST(overwritten_words_of_a_free_block) {
    const uintptr_t values[] = {1, 4096, UINTPTR_MAX, (uintptr_t)copy, (uintptr_t)memory + 4096};
    for (size_t i = 0; i < COUNT_OF(values) * 4; i++) {
        start(false);
        tarn_fixed_free(heap, blocks[2]);
        unsigned char *tag = blocks[2] - WORD, *footer = blocks[3] - 2 * WORD;
        unsigned char *words[] = {tag, blocks[2], blocks[2] + WORD, footer};
        memcpy(words[i % 4], &values[i / 4], WORD);
        assert_free_fails(blocks[3], TARN_FIXED_BROKEN_TAG);
        assert_inspection_finds(TARN_FIXED_BROKEN_TAG, blocks[2]);
        if (words[i % 4] == footer) continue; /* only the next block reads it */
        assert_free_fails(blocks[1], TARN_FIXED_BROKEN_TAG);
        assert_null(tarn_fixed_alloc(heap, 1));
        assert_heard(TARN_FIXED_BROKEN_TAG, blocks[2]);
    }
}

TEST(check_finds_a_list_cut_short) {
    start(false);
    tarn_fixed_free(heap, blocks[1]);
    tarn_fixed_free(heap, blocks[3]);
    memset(blocks[3], 0, WORD);
    assert_int_equal(tarn_fixed_check(heap), TARN_FIXED_BROKEN_TAG);
}

TEST(guards_catch_one_byte_on_either_side) {
    for (size_t size = 0; size < 40; size++) {
        start(true);
        unsigned char *block = tarn_fixed_alloc(heap, size);
        for (int distance = 0; distance < 8; distance++) {
            unsigned char *sides[] = {block - 1 - distance, block + size + distance};
            for (int side = 0; side < 2; side++) {
                tarn_fixed_error error = side ? TARN_FIXED_OVERFLOW : TARN_FIXED_UNDERFLOW;
                assert_int_equal(*sides[side], 0xFD);
                *sides[side] = 0;
                assert_free_fails(block, error);
                assert_inspection_finds(error, block);
                *sides[side] = 0xFD;
            }
        }
        block[-16] ^= 0x80; /* the recorded size */
        assert_free_fails(block, TARN_FIXED_UNDERFLOW);
    }
}

TEST(guards_catch_a_write_after_free) {
    for (int offset = 0; offset < SIZE; offset++) {
        start(true);
        tarn_fixed_free(heap, blocks[2]);
        blocks[2][offset] = 1;
        assert_int_equal(tarn_fixed_check(heap), TARN_FIXED_WRITE_AFTER_FREE);
        assert_heard(TARN_FIXED_WRITE_AFTER_FREE, blocks[2] + offset);

        /* Neither merging nor splitting wipes the evidence. */
        tarn_fixed_free(heap, blocks[1]);
        tarn_fixed_free(heap, blocks[3]);
        for (int i = 0; i < 20 && !heard.count; i++) assert_non_null(tarn_fixed_alloc(heap, 1));
        assert_heard(TARN_FIXED_WRITE_AFTER_FREE, blocks[2] + offset);
    }
}

static void free_twice_without_a_hook(void) {
    signal(SIGILL, SIG_DFL); /* cmocka catches it */
    heap = tarn_fixed_init(memory, sizeof memory);
    void *block = tarn_fixed_alloc(heap, SIZE);
    tarn_fixed_free(heap, block);
    tarn_fixed_free(heap, block);
}

TEST(without_a_hook_misuse_traps_but_check_returns) {
    int status = run_in_child(free_twice_without_a_hook).status;
    assert_true(WIFSIGNALED(status));
    assert_true(WTERMSIG(status) == SIGILL || WTERMSIG(status) == SIGTRAP);

    heap = tarn_fixed_init(memory, sizeof memory);
    memset(tarn_fixed_alloc(heap, SIZE), 0, 2 * SIZE);
    assert_int_equal(tarn_fixed_check(heap), TARN_FIXED_BROKEN_TAG);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(double_free_however_the_block_merged),
        cmocka_unit_test(stale_pointer_into_a_newer_block),
        cmocka_unit_test(interior_and_foreign_pointers),
        cmocka_unit_test(any_changed_byte_of_a_tag),
        cmocka_unit_test(overwritten_words_of_a_free_block),
        cmocka_unit_test(check_finds_a_list_cut_short),
        cmocka_unit_test(guards_catch_one_byte_on_either_side),
        cmocka_unit_test(guards_catch_a_write_after_free),
        cmocka_unit_test(without_a_hook_misuse_traps_but_check_returns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
