/* Size classes, spans, bins, run caches, shards and the central tier. */
#include "engine.h"

#include "central/central.h"
#include "central/class.h"
#include "central/relay.h"
#include "central/run_cache.h"
#include "central/run_lists.h"
#include "central/shard.h"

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
    assert_int_equal(classes.size[CLASS_COUNT - 1], SMALL_MOST);
    for (size_t size = 1; size <= SMALL_MOST; size++) {
        size_t size_class = class_of(size), room = classes.size[size_class];
        assert_in_range(size, classes.size[size_class - 1] + 1, room);
        assert_int_equal(room % BLOCK_ALIGNMENT, 0);
        assert_true(room - size < max_size(BLOCK_ALIGNMENT, size / 8 + 1));
    }
}

TEST(an_aligned_request_gets_a_class_that_is_a_multiple_of_its_alignment) {
    for (size_t alignment = 1; alignment <= PAGE_BYTES; alignment *= 2)
        for (size_t size = 0; size <= SMALL_MOST; size += 7) {
            size_t room = classes.size[class_of_aligned(size, alignment)];
            assert_true(room > 0 && room >= size && room % alignment == 0);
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
    return span_format(page_take(pages, 1, 0), size, NULL, NULL);
}

TEST(blocks_come_in_address_order_and_divide_back_to_their_index) {
    static uint64_t bits[COUNT_OF(blocks) / 64];
    struct run *run = page_take(32, 1, 0);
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

TEST(hollowing_purges_exactly_the_os_pages_without_a_live_block) {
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
    assert_int_equal(span_hollow(span), bytes - pinned);
    assert_int_equal(bytes_in_core(span->run.start, bytes), pinned);
    assert_int_equal(span_hollow(span), 0);
    for (size_t i = 3; i < count; i += STRIDE) assert_true(holds_only(blocks[i], 1, SIZE));
}

/* Bins */

TEST(a_bin_lists_spans_with_room_and_uses_settled_ones_last) {
    struct bin bin = {0};
    struct span *first = new_span(1, KIB), *second = new_span(1, KIB);
    bin_add(&bin, first);
    bin_add(&bin, second);
    assert_int_equal(bin_take(&bin, blocks, 100), 16);
    assert_null(bin_next(&bin));
    assert_true(bin.blocks == 16 && bin.free_blocks == 0);

    span_put_range(first, 0, 3);
    assert_false(bin_note_put(&bin, first, 3));
    bin_settle_one(&bin);
    span_put_range(second, 0, 2);
    assert_false(bin_note_put(&bin, second, 2));
    assert_true(bin.free_blocks == 5 && bin_open_blocks(&bin) == 2);
    assert_ptr_equal(bin_next(&bin), second);

    span_put_range(first, 3, 5);
    assert_true(bin_note_put(&bin, first, 5));
    assert_int_equal(bin_open_blocks(&bin), 10);
    bin_remove(&bin, first);
    assert_true(bin.blocks == 8 && bin.free_blocks == 2);
}

/* Shards and their run caches */

TEST(threads_spread_over_shards_and_inherit_empty_ones) {
    for (unsigned i = 0; i < 2 * shard_count; i++) assert_int_equal(shard_join(), i % shard_count);
    shard_leave(1);
    assert_int_equal(shard_join(), 1);
    assert_int_equal(shards_population(), 2 * shard_count);
    shards_keep_only(1);
    assert_int_equal(shards_population(), 1);
}

TEST(a_cached_run_is_reused_and_cleared_on_request) {
    struct run *run = run_cache_take(0, 8, 1, 0);
    char *start = memset(run->start, 1, run_bytes(run));
    run_cache_release(0, run);
    assert_int_equal(run_cache_pages(0), 8);
    assert_int_equal(check_heap().untagged_pages, 0);
    assert_ptr_equal(run_cache_take(0, 8, 1, PAGE_ZEROED)->start, start);
    assert_true(holds_only(start, 0, 8 * PAGE_BYTES));
}

TEST(run_lists_give_the_newest_and_evict_the_oldest) {
    enum { RUNS = 2000 };
    static struct run runs[RUNS];
    struct run *model[RUNS]; /* the oldest first */
    struct run_lists lists = {0};
    size_t oldest = 0, end = 0;
    uint64_t seed = 1;
    for (size_t i = 0; i < RUNS; i++) {
        size_t choice = oldest == end ? 0 : random_below(&seed, 4);
        runs[i].pages = LONGEST_LISTED;
        if (choice < 2)
            run_lists_add(&lists, model[end++] = &runs[i]);
        else if (choice == 2)
            assert_ptr_equal(run_lists_take(&lists, LONGEST_LISTED - 1, 32), model[--end]);
        else
            assert_ptr_equal(run_lists_pop_oldest(&lists, LONGEST_LISTED - 1), model[oldest++]);
        assert_int_equal(lists.pages, (end - oldest) * LONGEST_LISTED);
        assert_int_equal(lists.occupied != 0, oldest != end);
        assert_null(run_lists_take(&lists, LONGEST_LISTED - 2, 1));
    }
}

TEST(run_caches_hold_little_and_can_be_emptied) {
    enum { RUNS = 2000 };
    for (unsigned shard = 0; shard < shard_count; shard++) shard_join();
    for (size_t i = 0; i < RUNS; i++) blocks[i] = run_cache_take(0, 1 + i % 80, 1, 0);
    size_t taken = page_counts().taken;
    for (size_t i = 0; i < RUNS; i++) run_cache_release(i % 4, blocks[i]);
    assert_in_range(page_counts().taken, 1, taken / 10);
    check_heap_holds(0);
    run_caches_flush(false);
    assert_int_equal(page_counts().taken, 0);
}

TEST(cached_runs_serve_another_length_before_the_heap_grows) {
    for (size_t i = 0; i < 20; i++) blocks[i] = run_cache_take(0, 3, 1, 0);
    for (size_t i = 0; i < 20; i++) run_cache_release(0, blocks[i]);
    size_t growth = page_growth;
    assert_non_null(run_cache_take(0, 50, 1, 0));
    assert_int_equal(page_growth, growth);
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
        central_return(size_class, blocks, SHARDS * EACH);
        assert_int_equal(check_heap().spans, 0);
    }
}

/* Fills `blocks` from shard 0, and returns all but every `stride`th. */
static void leave_survivors(size_t size, size_t count, size_t stride) {
    take_all(0, class_of(size), blocks, count);
    for (size_t i = 0; i < count; i++) {
        memset(blocks[i], 1, size);
        if (i % stride) central_return(class_of(size), &(void *){blocks[i]}, 1);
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

    for (size_t i = 0; i < COUNT; i += 4) central_return(class_of(256), &blocks[i], 1);
    central_return(class_of(256), blocks + COUNT, COUNT / 2);
    assert_int_equal(check_heap().spans, 0);
}

TEST(hollowed_spans_keep_their_survivors_and_are_used_again) {
    enum { COUNT = 4096, STRIDE = 16 };
    leave_survivors(KIB, COUNT, STRIDE);
    size_t purged = central_hollow_all();
    assert_true(os_page_size > 4 * KIB || purged >= COUNT * KIB / 4 * 3);
    assert_int_equal(central_hollow_all(), 0);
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

/* Relays */

enum { RELAYED = 8 };

static size_t in_relays(size_t size_class) {
    size_t counts[CLASS_COUNT] = {0};
    relays_count_blocks(counts);
    return counts[size_class];
}

/* Fills `blocks`, and opens the relay of their class. */
static size_t open_relay(size_t count) {
    size_t size_class = class_of(4 * KIB);
    void *taken[RELAYED];
    take_all(0, size_class, blocks, count);
    assert_int_equal(relay_take(0, size_class, taken + RELAYED, RELAYED), 0);
    for (int i = 0; i < 2; i++) assert_false(relay_offer(1, size_class, blocks, RELAYED));
    assert_int_equal(relay_take(0, size_class, taken + RELAYED, RELAYED), 0);
    return size_class;
}

TEST(a_relay_hands_blocks_from_one_shard_to_another) {
    size_t size_class = open_relay(RELAYED);
    void *taken[2 * RELAYED] = {0};
    assert_true(relay_offer(1, size_class, blocks, RELAYED));
    check_heap_holds(0);
    assert_int_equal(relay_take(2, size_class + 1, taken + RELAYED, RELAYED), 0);
    assert_int_equal(relay_take(2, size_class, taken + 2 * RELAYED, 3), 3);
    assert_int_equal(relay_take(0, size_class, taken + 2 * RELAYED - 3, RELAYED), RELAYED - 3);
    assert_null(taken[RELAYED - 1]);
    assert_memory_equal(taken + RELAYED, blocks, RELAYED * sizeof *blocks);
    check_heap_holds(RELAYED);
}

TEST(blocks_that_flow_one_way_do_not_stay_in_a_relay) {
    enum { COUNT = 1024 };
    size_t size_class = open_relay(COUNT), most = 0;
    for (void **batch = blocks; batch < blocks + COUNT; batch += RELAYED) {
        if (!relay_offer(1, size_class, batch, RELAYED)) central_return(size_class, batch, RELAYED);
        most = max_size(most, in_relays(size_class));
    }
    assert_in_range(most, RELAYED, MIB / (4 * KIB));
    assert_int_equal(check_heap().spans, 0);
}

TEST(a_relay_is_emptied_once_nobody_asks) {
    size_t size_class = open_relay(RELAYED);
    assert_true(relay_offer(1, size_class, blocks, RELAYED));
    relays_flush(true);
    assert_int_equal(relay_take(0, size_class, blocks + 1, 1), 1);
    relays_flush(true);
    assert_int_equal(in_relays(size_class), RELAYED - 1);
    relays_flush(true);
    assert_int_equal(in_relays(size_class), 0);
    check_heap_holds(1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fresh_test(each_size_gets_the_smallest_class_that_holds_it),
        fresh_test(an_aligned_request_gets_a_class_that_is_a_multiple_of_its_alignment),
        fresh_test(the_span_of_each_class_fits_its_bitmap_and_wastes_little),
        fresh_test(blocks_come_in_address_order_and_divide_back_to_their_index),
        fresh_test(order_heals_after_random_frees),
        fresh_test(a_streak_frees_exactly_its_blocks),
        fresh_test(hollowing_purges_exactly_the_os_pages_without_a_live_block),
        fresh_test(a_bin_lists_spans_with_room_and_uses_settled_ones_last),
        fresh_test(threads_spread_over_shards_and_inherit_empty_ones),
        fresh_test(a_cached_run_is_reused_and_cleared_on_request),
        fresh_test(run_lists_give_the_newest_and_evict_the_oldest),
        fresh_test(run_caches_hold_little_and_can_be_emptied),
        fresh_test(cached_runs_serve_another_length_before_the_heap_grows),
        fresh_test(blocks_of_mixed_shards_find_their_way_home),
        fresh_test(a_shard_adopts_spans_rather_than_grow),
        fresh_test(hollowed_spans_keep_their_survivors_and_are_used_again),
        fresh_test(without_memory_nothing_is_taken),
        fresh_test(a_relay_hands_blocks_from_one_shard_to_another),
        fresh_test(blocks_that_flow_one_way_do_not_stay_in_a_relay),
        fresh_test(a_relay_is_emptied_once_nobody_asks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
