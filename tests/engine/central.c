/* Size classes, spans, bins, shards, the central tier and call sites. */
#include "engine.h"

#include "central/bin.h"
#include "central/central.h"
#include "central/shard.h"
#include "central/sites.h"
#include "page/page.h"
#include "tcache/transfer.h"

static void *blocks[64 * 1024];

static void shuffle(void **array, size_t count) {
    for (uint64_t seed = count; count > 1; count--) {
        size_t i = random_below(&seed, count);
        void *swapped = array[i];
        array[i] = array[count - 1];
        array[count - 1] = swapped;
    }
}

/* Classes */

TEST(each_size_gets_the_smallest_class_that_holds_it) {
    assert_int_equal(class_of(0), 1);
    assert_int_equal(classes.size[class_of(SMALL_MOST)], SMALL_MOST);
    for (size_t size = 1; size <= SMALL_MOST; size++) {
        size_t size_class = class_of(size), room = classes.size[size_class];
        assert_in_range(size, classes.size[size_class - 1] + 1, room);
        assert_int_equal(room % BLOCK_ALIGNMENT, 0);
        assert_true(room - size < max_size(BLOCK_ALIGNMENT, size / 8 + 1) +
                                      (size > 960 ? CACHE_LINE : 0) +
                                      (size > 480 ? BLOCK_ALIGNMENT : 0));
        assert_true(room < 512 || room % 256);
        assert_true(size_class < FIRST_LINE_CLASS || room % CACHE_LINE == 0);
    }
}

TEST(an_aligned_request_gets_a_class_that_is_a_multiple_of_its_alignment) {
    for (size_t alignment = 1; alignment <= PAGE_BYTES; alignment *= 2)
        for (size_t size = 0; size <= 32 * KIB; size += 7) {
            size_t room = classes.size[class_of_aligned(size, alignment)];
            assert_true(room > 0 && room >= size && room % alignment == 0);
            assert_true(room <= 5 * align_up(size + 1, max_size(alignment, 16)) / 4 + CACHE_LINE);
        }
    assert_int_equal(class_of_aligned(SMALL_MOST + 1, 1), 0);
    assert_int_equal(class_of_aligned(SIZE_MAX, 16), 0);
    assert_int_equal(class_of_aligned(1, 2 * PAGE_BYTES), 0);
}

TEST(the_span_of_each_class_fits_its_bitmap_and_wastes_little) {
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++) {
        size_t bytes = classes.pages[size_class] * PAGE_BYTES, size = classes.size[size_class];
        assert_in_range(bytes / size, 1, SPAN_INLINE_BLOCKS);
        assert_true(bytes % size <= bytes / 8);
    }
}

/* Spans */

static struct span *new_span(size_t pages, size_t size) {
    return span_format(page_take(0, pages, 1, 0), size, NULL, NULL);
}

TEST(blocks_come_in_address_order_and_divide_back_to_their_index) {
    static uint64_t bits[COUNT_OF(blocks) / 64];
    struct run *run = page_take(0, 32, 1, 0);
    for (size_t size = 8; size <= run_bytes(run); size += 1 + size / 9) {
        struct span *span = span_format(run, size, bits, NULL);
        size_t count = 0;
        for (size_t batch = 1; span->free_count; batch = batch * 5 % 199)
            count += span_take(span, blocks + count, batch);
        assert_int_equal(count, run_bytes(run) / size);
        for (size_t i = 0; i < count; i++) {
            assert_ptr_equal(blocks[i], run->start + i * size);
            assert_int_equal(span_index(span, blocks[i]), i);
        }
        assert_int_equal(span_take(span, blocks, 1), 0);
    }
}

TEST(order_heals_after_random_frees) {
    struct span *span = new_span(2, 48);
    size_t count = span_take(span, blocks, COUNT_OF(blocks));
    shuffle(blocks, count);
    for (size_t i = 0; i < count / 2; i++) span_put(span, blocks[i]);
    assert_int_equal(span_take(span, blocks, count), count / 2);
    for (size_t i = 1; i < count / 2; i++) assert_true(blocks[i - 1] < blocks[i]);
}

TEST(a_streak_frees_exactly_its_blocks) {
    struct span *span = new_span(2, 48);
    uint64_t seed = 1;
    for (size_t trial = 0; trial < 2000; trial++) {
        span_take(span, blocks, span->capacity);
        size_t first = random_below(&seed, span->capacity - 1);
        size_t length = 2 + random_below(&seed, span->capacity - first - 1);
        for (size_t i = 0; i < 400; i++) {
            size_t index = trial % 2 ? first + i : first + length - 1 - i;
            blocks[i] = (void *)((uintptr_t)span->run.start + index * 48);
        }
        /* At an end of the span, the addresses go on as if into the next one. */
        if (trial % 2 ? first + length < span->capacity : first > 0) blocks[length] = blocks[0];
        assert_int_equal(span_put_streak(span, blocks, 400), length);
        assert_int_equal(span->free_count, length);
        assert_int_equal(span_find(span, 0, true), first);
        assert_int_equal(span_find(span, first, false), first + length);
    }
}

TEST(a_span_purges_exactly_the_os_pages_without_a_live_block) {
    enum { SIZE = 1200, STRIDE = 150 };
    struct span *span = new_span(64, SIZE);
    size_t count = span_take(span, blocks, COUNT_OF(blocks)), bytes = run_bytes(&span->run);
    size_t pinned = 0;
    memset(span->run.start, 1, bytes);
    for (size_t i = 0; i < count; i++) {
        if (i % STRIDE != 3)
            span_put(span, blocks[i]);
        else
            pinned += align_up((i + 1) * SIZE, os_page_size) - align_down(i * SIZE, os_page_size);
    }
    assert_int_equal(span_purgeable(span, bytes), bytes - pinned);
    assert_int_equal(span_purge_gaps(span, bytes), bytes - pinned);
    assert_int_equal(bytes_in_core(span->run.start, bytes), pinned);
    for (size_t i = 3; i < count; i += STRIDE) assert_true(holds_only(blocks[i], 1, SIZE));
}

/* Bins */

TEST(a_bin_lists_spans_with_room_and_uses_purged_ones_last) {
    struct bin bin = {0};
    struct span *first = new_span(1, KIB), *second = new_span(1, KIB);
    bin_add(&bin, first);
    bin_add(&bin, second);
    for (struct span *span; (span = bin_next(&bin));)
        bin_note_taken(&bin, span, span_take(span, blocks, 100));
    assert_null(bin_next(&bin));
    assert_true(bin.blocks == 16 && bin.free_blocks == 0);

    span_put_range(first, 0, 3);
    assert_false(bin_note_put(&bin, first, 3));
    bin_purge_one(&bin);
    span_put_range(second, 0, 2);
    assert_false(bin_note_put(&bin, second, 2));
    assert_true(bin.free_blocks == 5);
    assert_ptr_equal(bin_next(&bin), second);

    span_put_range(first, 3, 5);
    assert_true(bin_note_put(&bin, first, 5));
    bin_remove(&bin, first);
    assert_true(bin.blocks == 8 && bin.free_blocks == 2);
}

/* Shards */

TEST(threads_spread_over_shards_and_inherit_empty_ones) {
    for (unsigned i = 0; i < 2 * shard_count; i++) assert_int_equal(shard_join(), i % shard_count);
    shard_leave(1);
    assert_int_equal(shard_join(), 1);
    assert_int_equal(shards_population(), 2 * shard_count);
    shards_keep_only(1);
    assert_int_equal(shards_population(), 1);
}

/* The central tier */

static void take_all(unsigned shard, size_t size_class, void **array, size_t count) {
    for (size_t done = 0, taken; done < count; done += taken) {
        taken = central_take(shard, size_class, array + done, min_size(count - done, 200));
        assert_true(taken > 0);
    }
}

TEST(blocks_of_mixed_shards_find_their_way_home) {
    enum { EACH = 700, SHARDS = 3 };
    for (unsigned shard = 0; shard < SHARDS; shard++) shard_join();
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class += 5) {
        for (unsigned shard = 0; shard < SHARDS; shard++)
            take_all(shard, size_class, blocks + shard * EACH, EACH);
        check_heap_holds(SHARDS * EACH);
        shuffle(blocks + EACH / 2, 2 * EACH);
        central_return(blocks, SHARDS * EACH);
        assert_int_equal(check_heap().spans, 0);
    }
}

/* Fills `blocks` from shard 0, and returns all but every `stride`th. */
static void leave_survivors(size_t size, size_t count, size_t stride) {
    take_all(0, class_of(size), blocks, count);
    for (size_t i = 0; i < count; i++) {
        memset(blocks[i], 1, size);
        if (i % stride) central_return(&(void *){blocks[i]}, 1);
    }
}

TEST(a_shard_adopts_spans_rather_than_grow) {
    enum { COUNT = 16 * 1024 };
    shard_join();
    unsigned other = shard_join();
    leave_survivors(256, COUNT, 4);
    size_t taken = page_counts().taken;
    take_all(other, class_of(256), blocks + COUNT, COUNT / 2);
    assert_true(page_counts().taken < taken + taken / 8);
    check_heap_holds(COUNT / 4 + COUNT / 2);

    for (size_t i = 0; i < COUNT; i += 4) central_return(&blocks[i], 1);
    central_return(blocks + COUNT, COUNT / 2);
    assert_int_equal(check_heap().spans, 0);
}

TEST(purged_spans_keep_their_survivors_and_are_used_again) {
    enum { COUNT = 4096, STRIDE = 16 };
    leave_survivors(KIB, COUNT, STRIDE);
    size_t purged = central_purge(PURGE_EVERYTHING, SIZE_MAX);
    assert_true(os_page_size > 4 * KIB || purged >= COUNT * KIB / 8 * 5);
    assert_int_equal(central_purge(PURGE_EVERYTHING, SIZE_MAX), 0);
    size_t spans = check_heap().spans;
    take_all(0, class_of(KIB), blocks + COUNT, COUNT - COUNT / STRIDE);
    assert_int_equal(check_heap().spans, spans);
    assert_true(page_counts().resident >= page_counts().taken);
    for (size_t i = 0; i < COUNT; i += STRIDE) assert_true(holds_only(blocks[i], 1, KIB));
}

TEST(without_memory_nothing_is_taken) {
    fail_os_calls(1 << OS_MAP);
    assert_int_equal(central_take(0, 1, blocks, 10), 0);
    check_heap_holds(0);
}

/* The transfer cache */

enum { BATCH = 8 };

/* Fills `blocks`, and shows the transfer cache that blocks of their bin flow both ways. */
static size_t open_transfer(size_t count) {
    size_t bin = class_of(4 * KIB);
    void *taken[BATCH];
    take_all(0, bin, blocks, count);
    for (int i = 0; i < 2; i++) assert_false(transfer_offer(bin, blocks, BATCH));
    assert_int_equal(transfer_take(bin, taken + BATCH, BATCH), 0);
    return bin;
}

TEST(the_transfer_cache_hands_blocks_on) {
    size_t bin = open_transfer(BATCH);
    void *taken[BATCH];
    assert_true(transfer_offer(bin, blocks, BATCH));
    check_heap_holds(0);
    assert_int_equal(transfer_take(bin + 1, taken + BATCH, BATCH), 0);
    assert_int_equal(transfer_take(bin, taken + BATCH, 3), 3);
    assert_memory_equal(taken + BATCH - 3, blocks + BATCH - 3, 3 * sizeof *blocks);
    transfer_flush();
    assert_int_equal(check_heap().cached_blocks, 0);
    check_heap_holds(3);
}

TEST(blocks_that_flow_one_way_do_not_stay_in_the_transfer_cache) {
    enum { COUNT = 1024 };
    size_t bin = open_transfer(COUNT), accepted = 0;
    for (void **batch = blocks; batch < blocks + COUNT; batch += BATCH) {
        if (transfer_offer(bin, batch, BATCH))
            accepted += BATCH;
        else
            central_return(batch, BATCH);
    }
    assert_in_range(accepted, BATCH, TRANSFER_MOST_BYTES / (4 * KIB));
    assert_int_equal(check_heap().spans, 0);
}

/* Cutting again */

struct piece {
    unsigned char *start;
    size_t size;
};

/* Each phase has another size and leaves some blocks, of which some go in later phases. */
TEST(the_holes_between_survivors_serve_other_sizes) {
    enum { PHASE_BYTES = 3 * MIB };
    static struct piece kept[COUNT_OF(blocks)];
    static const size_t sizes[] = {64, 416, 96, 1088, 160, 3136, 48, 704, 4160, 80};
    size_t kept_count = 0, most_survivors = 0;
    uint64_t seed = 1;
    for (const size_t *size = sizes; size < sizes + COUNT_OF(sizes); size++) {
        size_t count = PHASE_BYTES / *size;
        take_all(0, class_of(*size), blocks, count);
        for (size_t i = 0; i < count; i++) memset(blocks[i], (int)(*size % 251), *size);
        most_survivors = max_size(most_survivors, check_heap().survivors);
        for (size_t i = 0; i < count; i++) {
            if (random_below(&seed, 100))
                central_return(&blocks[i], 1);
            else
                kept[kept_count++] = (struct piece){blocks[i], *size};
        }
        for (size_t i = 0; i < kept_count; i++) {
            assert_int_equal(central_inspect(kept[i].start).size, kept[i].size);
            assert_true(holds_only(kept[i].start, (int)(kept[i].size % 251), kept[i].size));
            if (random_below(&seed, 4)) continue;
            central_return(&(void *){kept[i].start}, 1);
            kept[i--] = kept[--kept_count];
        }
        check_heap_holds(kept_count);
    }
    assert_true(most_survivors > 100);
    assert_true(page_counts().taken * PAGE_BYTES < 3 * PHASE_BYTES);
    while (kept_count) central_return(&(void *){kept[--kept_count].start}, 1);
    assert_int_equal(check_heap().spans, 0);
}

static void *survivor_of_a_recut(void) {
    enum { COUNT = 16 * 1024 };
    leave_survivors(256, COUNT, 128);
    take_all(0, class_of(96), blocks + COUNT, 2 * COUNT);
    for (size_t i = 0; i < COUNT; i += 128)
        if (!central_inspect(blocks[i]).label) return blocks[i];
    _exit(1);
}

static void free_a_survivor_twice(void) {
    void *block = survivor_of_a_recut();
    tarn_free(block);
    tarn_free(block);
}

static void free_inside_a_survivor(void) { tarn_free((char *)survivor_of_a_recut() + 96); }

TEST(misuse_of_a_survivor_is_stopped) {
    assert_stops(free_a_survivor_twice, "double free");
    assert_stops(free_inside_a_survivor, "interior pointer");
}

/* Call sites */

static size_t bin_after_miss(size_t size_class, uintptr_t caller, size_t depth) {
    uintptr_t slot = (caller + 16 * depth) % SITE_SLOTS;
    size_t bin = site_table ? site_bin(size_class, slot) : size_class;
    return sites_note_miss(0, bin, caller * SITE_SLOTS + slot);
}

TEST(a_small_heap_has_no_groups) {
    take_all(0, class_of(256), blocks, 2048);
    for (size_t i = 0; i < 100; i++) bin_after_miss(class_of(256), 1, i);
    assert_null(site_table);
}

TEST(a_large_heap_has_groups_once_it_has_several_sites) {
    size_t size_class = class_of(256);
    take_all(0, size_class, blocks, 32 * 1024);
    for (size_t i = 0; i < 100; i++) bin_after_miss(size_class, 1, i == 50);
    assert_null(site_table);

    for (size_t i = 0; i < 10; i++) bin_after_miss(size_class, 1, i % 2);
    size_t first = bin_after_miss(size_class, 1, 0), second = bin_after_miss(size_class, 1, 1);
    assert_true(first != second && first != size_class && second != size_class);
    assert_true(class_of_bin(first) == size_class && class_of_bin(second) == size_class);
    assert_int_equal(bin_after_miss(size_class, 1, 0), first);
}

TEST(recursion_shares_groups_by_return_address) {
    size_t size_class = class_of(256);
    uintptr_t callers[BIN_COUNT] = {0};
    take_all(0, size_class, blocks, 32 * 1024);
    for (size_t depth = 0; depth < 100; depth++)
        for (uintptr_t caller = 1; caller <= 3; caller++) {
            size_t bin = bin_after_miss(size_class, caller, depth);
            if (depth < 4) continue;
            assert_true(bin != size_class && (!callers[bin] || callers[bin] == caller));
            callers[bin] = caller;
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fresh_test(each_size_gets_the_smallest_class_that_holds_it),
        fresh_test(an_aligned_request_gets_a_class_that_is_a_multiple_of_its_alignment),
        fresh_test(the_span_of_each_class_fits_its_bitmap_and_wastes_little),
        fresh_test(blocks_come_in_address_order_and_divide_back_to_their_index),
        fresh_test(order_heals_after_random_frees),
        fresh_test(a_streak_frees_exactly_its_blocks),
        fresh_test(a_span_purges_exactly_the_os_pages_without_a_live_block),
        fresh_test(a_bin_lists_spans_with_room_and_uses_purged_ones_last),
        fresh_test(threads_spread_over_shards_and_inherit_empty_ones),
        fresh_test(blocks_of_mixed_shards_find_their_way_home),
        fresh_test(a_shard_adopts_spans_rather_than_grow),
        fresh_test(purged_spans_keep_their_survivors_and_are_used_again),
        fresh_test(without_memory_nothing_is_taken),
        fresh_test(the_transfer_cache_hands_blocks_on),
        fresh_test(blocks_that_flow_one_way_do_not_stay_in_the_transfer_cache),
        fresh_test(the_holes_between_survivors_serve_other_sizes),
        fresh_test(misuse_of_a_survivor_is_stopped),
        fresh_test(a_small_heap_has_no_groups),
        fresh_test(a_large_heap_has_groups_once_it_has_several_sites),
        fresh_test(recursion_shares_groups_by_return_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
