/* The fixed heap, used correctly: the model, the limits of each call, and fragmentation. */
#include "model.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static _Alignas(4096) unsigned char memory[4 * MIB];

static void assert_all(const unsigned char *bytes, size_t size, int value) {
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != value) fail_msg("byte %zu is %#x, not %#x", i, bytes[i], value);
}

TEST(agrees_with_the_model) {
    for (unsigned run = 0; run < 24; run++) {
        size_t size = (4 * KIB << run % 4 * 2) + run * 5;
        /* An allocation of its own lets the sanitizer see a step outside the buffer. */
        unsigned char *buffer = malloc(run + size);
        bool guards = run / 4 % 2;
        int line = model_run(buffer + run, size, 1 + run / 8, guards, run + 1, guards ? 600 : 3000);
        free(buffer);
        if (line) fail_msg("run %u: model.c:%d", run, line);
    }
}

TEST(stays_inside_a_buffer_of_any_address_and_size) {
    for (size_t offset = 0; offset < 32; offset++) {
        for (size_t size = 0; size <= 4 * KIB; size += size < 640 ? 1 : 432) {
            memset(memory, 0x55, offset + size + 64);
            tarn_fixed_options options = {.guards = size % 2};
            tarn_fixed *heap = tarn_fixed_init_with(memory + offset, size, &options);
            if (!heap) {
                assert_true(size < 640);
                assert_all(memory, offset + size + 64, 0x55);
                continue;
            }
            size_t largest = tarn_fixed_largest(heap);
            assert_true(largest > 0 && largest + 512 > size);
            memset(tarn_fixed_alloc(heap, largest), 0, largest);
            assert_int_equal(tarn_fixed_largest(heap), 0);
            assert_null(tarn_fixed_alloc(heap, 0));
            assert_int_equal(tarn_fixed_check(heap), TARN_FIXED_OK);
            assert_all(memory, offset, 0x55);
            assert_all(memory + offset + size, 64, 0x55);
        }
    }
}

TEST(refuses_bad_buffers_and_options) {
    assert_null(tarn_fixed_init(NULL, MIB));
    assert_null(tarn_fixed_init(memory, SIZE_MAX));
    assert_null(tarn_fixed_init(memory, SIZE_MAX / 2 + 1));
    assert_null(tarn_fixed_init_with(memory, MIB, &(tarn_fixed_options){.reserved[4] = 1}));

    unsigned char *middle = memory + MIB;
    tarn_fixed *heap = tarn_fixed_init(middle, 4 * KIB);
    assert_int_equal(tarn_fixed_add(heap, NULL, MIB), -1);
    assert_int_equal(tarn_fixed_add(heap, memory, 0), -1);
    assert_int_equal(tarn_fixed_add(heap, memory, 40), -1);
    assert_int_equal(tarn_fixed_add(heap, memory, MIB + 1), -1);
    assert_int_equal(tarn_fixed_add(heap, memory, 2 * MIB), -1);
    assert_int_equal(tarn_fixed_add(heap, middle + 4 * KIB - 1, MIB), -1);
    assert_true(tarn_fixed_get_stats(heap).capacity < 4 * KIB);
    assert_int_equal(tarn_fixed_add(heap, memory, MIB), 0);
    assert_int_equal(tarn_fixed_add(heap, memory, MIB), -1);
    assert_int_equal(tarn_fixed_add(heap, middle + 4 * KIB, 128), 0);
    assert_in_range(tarn_fixed_largest(heap), MIB - KIB, MIB);
    assert_int_equal(tarn_fixed_check(heap), TARN_FIXED_OK);
}

TEST(impossible_requests_change_nothing) {
    for (int guards = 0; guards < 2; guards++) {
        tarn_fixed *heap =
            tarn_fixed_init_with(memory, MIB, &(tarn_fixed_options){.guards = guards});
        unsigned char *block = memset(tarn_fixed_alloc(heap, 100), 7, 100);
        tarn_fixed_stats before = tarn_fixed_get_stats(heap);
        const size_t edges[] = {MIB + 64, SIZE_MAX / 2 + 32, SIZE_MAX};
        for (size_t i = 0; i < COUNT_OF(edges) * 64; i++) {
            size_t size = edges[i / 64] - i % 64;
            assert_null(tarn_fixed_alloc(heap, size));
            assert_null(tarn_fixed_realloc(heap, block, size));
            assert_null(tarn_fixed_aligned_alloc(heap, 4096, size));
            assert_null(tarn_fixed_aligned_alloc(heap, SIZE_MAX / 2 + 1, size));
            assert_null(tarn_fixed_calloc(heap, size, 2));
        }
        for (unsigned bits = 1; bits < 8 * sizeof(size_t);
             bits++) /* products that wrap to little */
            assert_null(tarn_fixed_calloc(heap, (size_t)1 << bits, (SIZE_MAX >> bits) + 1));
        assert_null(tarn_fixed_calloc(heap, 3, SIZE_MAX / 3 + 1));
        assert_null(tarn_fixed_aligned_alloc(heap, SIZE_MAX / 2 + 1, 1));
        assert_null(tarn_fixed_aligned_alloc(heap, 0, 1));
        assert_null(tarn_fixed_aligned_alloc(heap, 48, 1));

        tarn_fixed_stats after = tarn_fixed_get_stats(heap);
        before.refusals = COUNT_OF(edges) * 64 * 5 + 8 * sizeof(size_t) + 1;
        assert_memory_equal(&before, &after, sizeof before);
        assert_all(block, 100, 7);
        assert_int_equal(tarn_fixed_check(heap), TARN_FIXED_OK);
    }
}

TEST(null_and_zero) {
    tarn_fixed *heap = tarn_fixed_init(memory, 4 * KIB);
    tarn_fixed_free(heap, NULL);
    assert_int_equal(tarn_fixed_usable_size(heap, NULL), 0);
    void *first = tarn_fixed_alloc(heap, 0), *second = tarn_fixed_realloc(heap, NULL, 0);
    assert_true(first && second && first != second);
    assert_non_null(tarn_fixed_calloc(heap, SIZE_MAX, 0));
    assert_null(tarn_fixed_realloc(heap, first, 0));
    assert_int_equal(tarn_fixed_get_stats(heap).blocks, 2);
}

TEST(realloc_uses_both_neighbours_in_a_full_heap) {
    tarn_fixed *heap = tarn_fixed_init(memory, 4 * KIB);
    unsigned char *before = tarn_fixed_alloc(heap, 100), *block = tarn_fixed_alloc(heap, 1000);
    void *after = tarn_fixed_alloc(heap, 500);
    assert_non_null(tarn_fixed_alloc(heap, tarn_fixed_largest(heap)));
    for (size_t i = 0; i < 1000; i++) block[i] = (unsigned char)(i % 251);
    assert_null(tarn_fixed_realloc(heap, block, 1200));
    tarn_fixed_free(heap, after);
    tarn_fixed_free(heap, before);
    assert_ptr_equal(tarn_fixed_realloc(heap, block, 1200), block);
    assert_ptr_equal(tarn_fixed_realloc(heap, block, 1600), before);
    for (size_t i = 0; i < 1000; i++) assert_int_equal(before[i], i % 251);
    assert_ptr_equal(tarn_fixed_realloc(heap, before, 10), before);
    assert_true(tarn_fixed_largest(heap) > 1550);
}

TEST(alignment_costs_no_memory) {
    tarn_fixed *heap = tarn_fixed_init(memory, 8 * KIB + 64);
    assert_ptr_equal(tarn_fixed_aligned_alloc(heap, 4 * KIB, 4 * KIB), memory + 4 * KIB);
    assert_true(tarn_fixed_get_stats(heap).used <= 4 * KIB + 16);
    assert_non_null(tarn_fixed_alloc(heap, 3 * KIB));
}

TEST(peak_is_the_most_ever_used) {
    tarn_fixed *heap = tarn_fixed_init(memory, MIB);
    void *first = tarn_fixed_alloc(heap, 1000), *second = tarn_fixed_alloc(heap, 2000);
    size_t most = tarn_fixed_get_stats(heap).used;
    tarn_fixed_free(heap, first);
    tarn_fixed_free(heap, second);
    tarn_fixed_alloc(heap, 2500);
    assert_int_equal(tarn_fixed_get_stats(heap).peak, most);
}

static int stop_at_third(void *block, size_t size, bool live, void *context) {
    (void)block, (void)size, (void)live;
    return ++*(int *)context == 3 ? 42 : 0;
}

TEST(a_walk_can_be_stopped) {
    tarn_fixed *heap = tarn_fixed_init(memory, MIB);
    for (int i = 0; i < 5; i++) tarn_fixed_alloc(heap, 10);
    int visits = 0;
    assert_int_equal(tarn_fixed_walk(heap, stop_at_third, &visits), 42);
    assert_int_equal(visits, 3);
}

/* Only pages that hold a tag are touched. */
TEST(manages_many_gibibytes) {
    size_t size = sizeof size > 4 ? 20 * KIB * MIB : 256 * MIB, part = size / 4;
    char *buffer = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (buffer == MAP_FAILED) skip();
    for (int added = 0; added < 2; added++) {
        tarn_fixed *heap = added ? tarn_fixed_init(memory, 4 * KIB) : tarn_fixed_init(buffer, size);
        if (added) assert_int_equal(tarn_fixed_add(heap, buffer, size), 0);
        size_t whole = tarn_fixed_largest(heap);
        assert_true(whole > size - 8 * KIB && whole < size);
        char *blocks[3];
        for (int i = 0; i < 3; i++) blocks[i] = tarn_fixed_alloc(heap, part);
        assert_true(blocks[0] && blocks[1] >= blocks[0] + part && blocks[2] >= blocks[1] + part);
        assert_null(tarn_fixed_alloc(heap, part));
        for (int i = 0; i < 3; i++) tarn_fixed_free(heap, blocks[i * 2 % 3]);
        assert_non_null(tarn_fixed_alloc(heap, whole));
        assert_int_equal(tarn_fixed_check(heap), TARN_FIXED_OK);
    }
    munmap(buffer, size);
}

typedef struct {
    size_t requests, refusals;
} tally;

/* Keeps the requested bytes at half the buffer by freeing random blocks, while sizes range between
 * 32 bytes and a 64th of the buffer. In each phase they lie within a factor of two; between phases
 * they double or halve in a sweep, or jump at random. A phase is too short to replace every block,
 * so survivors of earlier sizes lie in the way. */
static tally run_half_full(size_t size, bool jumps, uint64_t seed) {
    static struct {
        void *block;
        size_t size;
    } live[sizeof memory / 64];
    tarn_fixed *heap = tarn_fixed_init(memory, size);
    size_t count = 0, bytes = 0, ranges = 1, requests = 0;
    while ((size_t)64 << ranges <= size / 64) ranges++;
    for (size_t phase = 0; phase < 60; phase++) {
        size_t step = phase % (2 * ranges), sweep = step < ranges ? step : 2 * ranges - 1 - step;
        size_t least = (size_t)32 << (jumps ? random_below(&seed, ranges) : sweep);
        for (size_t turnover = 0; turnover < size; requests++) {
            size_t request = least + random_below(&seed, least + 1);
            while (bytes + request > size / 2) {
                size_t victim = random_below(&seed, count);
                tarn_fixed_free(heap, live[victim].block);
                bytes -= live[victim].size;
                live[victim] = live[--count];
            }
            turnover += request;
            live[count].block = tarn_fixed_alloc(heap, request);
            if (!live[count].block) continue;
            live[count++].size = request;
            bytes += request;
        }
    }
    assert_int_equal(tarn_fixed_check(heap), TARN_FIXED_OK);
    return (tally){requests, tarn_fixed_get_stats(heap).refusals};
}

TEST(refuses_nothing_at_half_full_as_sizes_shift) {
    for (size_t size = 4 * KIB; size <= sizeof memory; size *= 4)
        for (uint64_t seed = 1; seed <= 3; seed++)
            assert_int_equal(run_half_full(size, false, seed).refusals, 0);
}

/* After a jump from tiny blocks to large ones, the survivors leave no gap that is wide enough. */
TEST(refuses_little_at_half_full_as_sizes_jump) {
    for (size_t size = 4 * KIB; size <= sizeof memory; size *= 4) {
        tally seen = run_half_full(size, true, size);
        print_message("%zu KiB: %zu of %zu refused\n", size / KIB, seen.refusals, seen.requests);
        assert_true(seen.refusals * 50 < seen.requests);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_model),
        cmocka_unit_test(stays_inside_a_buffer_of_any_address_and_size),
        cmocka_unit_test(refuses_bad_buffers_and_options),
        cmocka_unit_test(impossible_requests_change_nothing),
        cmocka_unit_test(null_and_zero),
        cmocka_unit_test(realloc_uses_both_neighbours_in_a_full_heap),
        cmocka_unit_test(alignment_costs_no_memory),
        cmocka_unit_test(peak_is_the_most_ever_used),
        cmocka_unit_test(a_walk_can_be_stopped),
        cmocka_unit_test(manages_many_gibibytes),
        cmocka_unit_test(refuses_nothing_at_half_full_as_sizes_shift),
        cmocka_unit_test(refuses_little_at_half_full_as_sizes_jump),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
