/* Random calls on pools and multipools, against a list of what should be alive. Each object is
 * filled with a byte of its own, which shows any overlap, and any write by the library. */
#include "check.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_LIVE = 12000, MARKED_BYTES = 48 };

struct item {
    unsigned char *start;
    size_t size, alignment;
    unsigned char mark;
};

static bool watched;

static struct model {
    uint64_t seed;
    tarn_pool *pool;
    tarn_pool_options options;
    size_t size, alignment, room;
    char *buffer;
    size_t buffer_size;
    size_t constructed, finalized, visits;
    size_t count;
    struct item items[MOST_LIVE];
} model;

static size_t below(size_t bound) { return random_below(&model.seed, bound); }

/* Both ends of the object. */
static void mark(const struct item *item) {
    size_t length = min_size(item->size, MARKED_BYTES);
    memset(item->start, item->mark, length);
    memset(item->start + item->size - length, item->mark, length);
}

static void verify(const struct item *item) {
    unsigned differences = 0;
    for (size_t i = 0; i < min_size(item->size, MARKED_BYTES); i++)
        differences |=
            (item->start[i] ^ item->mark) | (item->start[item->size - 1 - i] ^ item->mark);
    assert_int_equal(differences, 0);
}

static void admit(void *start, size_t size, size_t alignment) {
    assert_int_equal((uintptr_t)start % alignment, 0);
    if (model.buffer) assert_in_range(start, model.buffer, model.buffer + model.buffer_size - size);
    model.items[model.count] = (struct item){start, size, alignment, (unsigned char)below(256)};
    mark(&model.items[model.count++]);
}

static struct item dismiss(size_t index) {
    struct item item = model.items[index];
    verify(&item);
    model.items[index] = model.items[--model.count];
    return item;
}

static int by_address(const void *a, const void *b) {
    uintptr_t first = (uintptr_t)((const struct item *)a)->start;
    uintptr_t second = (uintptr_t)((const struct item *)b)->start;
    return (first > second) - (first < second);
}

static void sort_and_verify(void) {
    qsort(model.items, model.count, sizeof *model.items, by_address);
    for (struct item *item = model.items; item < model.items + model.count; item++) {
        verify(item);
        if (item > model.items)
            assert_true((uintptr_t)item[-1].start + item[-1].size <= (uintptr_t)item->start);
    }
}

static size_t some(size_t most) { return below(min_size(most, (size_t)2 << below(14)) + 1); }

/* A pool */

static bool construct(void *object, void *context) {
    (void)object;
    return ++((struct model *)context)->constructed;
}

static void finalize(void *object, void *context) {
    (void)object;
    ((struct model *)context)->finalized++;
}

static void assert_refusal_was_due(size_t count) {
    assert_int_equal(errno, ENOMEM);
    assert_true(model.buffer || model.options.limit);
    tarn_pool_stats stats = tarn_pool_get_stats(model.pool);
    if (model.buffer)
        assert_true(stats.live + count > stats.capacity);
    else
        assert_true((stats.live + count) * stats.object_size > model.options.limit / 2);
}

static void allocate(size_t count) {
    while (count--) {
        void *object = tarn_pool_alloc(model.pool);
        if (!object) {
            assert_refusal_was_due(1);
            return;
        }
        admit(object, model.size, model.alignment);
    }
}

static void release(size_t index) { tarn_pool_free(model.pool, dismiss(index).start); }

static void *batch[MOST_LIVE];

static void allocate_in_bulk(size_t count) {
    if (tarn_pool_alloc_bulk(model.pool, batch, count) != 0) {
        assert_refusal_was_due(count);
        return;
    }
    for (size_t i = 0; i < count; i++) admit(batch[i], model.size, model.alignment);
}

/* Neighbours, upwards or downwards, with now and then a null or a short-lived object between. */
static void release_in_order(size_t count) {
    sort_and_verify();
    struct item *items = model.items + below(model.count - count + 1);
    bool upwards = below(2), disturbed = below(2);
    for (size_t i = 0; i < count; i++) batch[i] = items[upwards ? i : count - 1 - i].start;
    model.count -= count;
    memmove(items, items + count, (size_t)(model.items + model.count - items) * sizeof *items);
    if (!below(4)) {
        tarn_pool_free_bulk(model.pool, batch, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        tarn_pool_free(model.pool, batch[i]);
        if (i % 97 == 0) assert_false(tarn_pool_owns(model.pool, batch[i]));
        if (disturbed && !below(200)) tarn_pool_free(model.pool, NULL);
        if (disturbed && !below(200)) tarn_pool_free(model.pool, tarn_pool_alloc(model.pool));
    }
}

static void reserve(size_t count) {
    size_t before = tarn_pool_get_stats(model.pool).backing;
    if (tarn_pool_reserve(model.pool, count) != 0) {
        assert_refusal_was_due(count);
        assert_true(tarn_pool_get_stats(model.pool).backing <= before);
        return;
    }
    size_t backing = tarn_pool_get_stats(model.pool).backing, expected = model.count + count;
    allocate(count);
    assert_int_equal(model.count, expected);
    if (!watched) assert_int_equal(tarn_pool_get_stats(model.pool).backing, backing);
}

/* During a walk, the first `sorted` items stay in place. Each becomes VISITED, FREED or both. */
enum { VISITED = 1, FREED = 2 };
static unsigned char fates[MOST_LIVE];
static size_t sorted;

static struct item *find(void *object) {
    struct item key = {.start = object};
    return bsearch(&key, model.items, sorted, sizeof key, by_address);
}

static void begin_walk(void) {
    sort_and_verify();
    sorted = model.count;
    memset(fates, 0, sorted);
}

static int visit(void *object, void *meddle) {
    struct item *item = find(object);
    if (!item || fates[item - model.items] & FREED) {
        assert_true(model.count > sorted); /* one that this visitor allocated */
        return 0;
    }
    assert_int_equal(fates[item - model.items], 0);
    fates[item - model.items] = VISITED;
    if (!meddle) return 0;

    size_t victim = below(2) ? (size_t)(item - model.items) : below(sorted);
    if (!below(3) && !(fates[victim] & FREED)) {
        verify(&model.items[victim]);
        fates[victim] |= FREED;
        tarn_pool_free(model.pool, model.items[victim].start);
    }
    if (!below(8) && model.count < model.room) allocate(1);
    if (!below(4000)) check_pool(model.pool);
    return 0;
}

static void walk(bool meddle) {
    begin_walk();
    assert_int_equal(tarn_pool_each(model.pool, visit, meddle ? &model : NULL), 0);
    for (size_t index = sorted; index--;) {
        assert_int_not_equal(fates[index], 0);
        if (fates[index] & FREED) model.items[index] = model.items[--model.count];
    }
}

static bool move(void *from, void *to, void *stubborn) {
    struct item *item = find(from);
    assert_non_null(item);
    assert_int_equal(fates[item - model.items]++, 0);
    batch[item - model.items] = stubborn && !below(3) ? from : memcpy(to, from, model.size);
    return batch[item - model.items] == to;
}

static void compact(bool stubborn) {
    begin_walk();
    tarn_pool_compact(model.pool, move, stubborn ? &model : NULL);
    for (size_t index = 0; index < sorted; index++)
        if (fates[index]) model.items[index].start = batch[index];
    tarn_pool_stats stats = tarn_pool_get_stats(model.pool);
    size_t span_bytes = max_size(136 * KIB, 9 * stats.object_size);
    if (!stubborn && !model.buffer)
        assert_true((stats.capacity - stats.live) * stats.object_size < span_bytes);
}

static void step(void) {
    size_t room = model.room - model.count;
    switch (below(16)) {
    case 0: allocate_in_bulk(some(room)); break;
    case 1: reserve(some(room)); break;
    case 2:
    case 3:
    case 4: release_in_order(some(model.count)); break;
    case 5:
    case 6:
        for (size_t count = some(model.count); count--;) release(below(model.count));
        break;
    case 7:
        for (size_t count = some(1000); count--;)
            model.count == model.room || (model.count && below(2)) ? release(below(model.count))
                                                                   : allocate(1);
        break;
    case 8: walk(below(2)); break;
    case 9: below(2) ? (void)tarn_pool_trim(model.pool) : compact(below(2)); break;
    case 10:
        if (below(4)) break;
        tarn_pool_clear(model.pool);
        model.count = 0;
        break;
    default: allocate(some(room));
    }
}

static void check_against_model(void) {
    check_pool(model.pool);
    assert_int_equal(tarn_pool_get_stats(model.pool).live, model.count);
    if (model.options.finalize) assert_int_equal(model.constructed - model.finalized, model.count);
    if (!model.count) return;
    unsigned char *object = model.items[below(model.count)].start;
    assert_true(tarn_pool_owns(model.pool, object));
    if (model.size > 1) assert_false(tarn_pool_owns(model.pool, object + model.size / 2));
}

static void run_pool(uint64_t seed, size_t size) {
    memset(&model, 0, offsetof(struct model, items));
    model.seed = seed;
    model.size = size;
    tarn_pool_options *options = &model.options;
    if (!below(4)) options->align = (size_t)1 << below(16);
    model.alignment = options->align ? options->align : min_size(size & -size, 16);
    size_t stride = align_up(size, model.alignment);
    model.room = clamp_size(8 * MIB / stride, 8, watched ? MOST_LIVE / 20 : MOST_LIVE);
    options->shared = !below(3);
    if (!below(3)) options->initial = some(model.room);
    if (!below(3)) options->max_growth = some(model.room);
    if (!below(4)) options->limit = (4 + some(model.room)) * stride + below(4) * PAGE_BYTES;
    if (!below(4)) options->construct = construct, options->finalize = finalize;
    options->context = &model;
    if (!below(5)) {
        model.buffer_size = TARN_POOL_BUFFER_SIZE(stride, 1 + some(model.room)) + model.alignment;
        model.buffer = malloc(model.buffer_size);
    }
    model.pool = model.buffer ? tarn_pool_create_in(model.buffer, model.buffer_size, size, options)
                              : tarn_pool_create(size, options);
    assert_non_null(model.pool);
    assert_int_equal(!!pool_of(model.pool)->core.watch, watched && !model.buffer);

    for (int steps = 0; steps < 100; steps++) {
        step();
        check_against_model();
    }
    sort_and_verify();
    tarn_pool_destroy(model.pool);
    assert_int_equal(model.constructed, model.finalized);
    free(model.buffer);
}

/* POOL_SEEDS=N tries more. */
static uint64_t seeds(void) {
    const char *text = getenv("POOL_SEEDS");
    return text ? strtoull(text, NULL, 10) : 8;
}

TEST(pools_follow_the_model) {
    static const size_t sizes[] = {1,   3,   8,    24,    24,     64,     100,
                                   512, 520, 5000, 70000, 300000, 3 * MIB};
    for (uint64_t seed = 0; seed < seeds() * COUNT_OF(sizes); seed++)
        run_pool(seed * 7919 + 1, sizes[seed % COUNT_OF(sizes)]);
}

/* A multipool */

static void allocate_blocks(tarn_multipool *pool, size_t count, size_t limit) {
    bool mixed = below(2);
    for (size_t size = 0, alignment = 1; count--;) {
        if (mixed || !size) {
            size = 1 + below((size_t)16 << below(below(20) ? 5 : 8));
            alignment = below(8) ? 1 : (size_t)1 << below(9);
        }
        void *block = alignment == 1 ? tarn_multipool_alloc(pool, size)
                                     : tarn_multipool_aligned_alloc(pool, alignment, size);
        if (!block) {
            assert_int_equal(errno, ENOMEM);
            assert_true(limit && tarn_multipool_get_stats(pool).backing + PAGE_BYTES > limit);
            return;
        }
        assert_int_equal((uintptr_t)block % (size % 16 ? 8 : 16), 0);
        admit(block, size, alignment);
    }
}

static void release_blocks(tarn_multipool *pool, size_t count) {
    bool in_order = below(2);
    if (in_order) sort_and_verify();
    while (count--) {
        struct item item = dismiss(in_order ? model.count - 1 : below(model.count));
        tarn_multipool_aligned_free(pool, item.start, item.alignment, item.size);
    }
}

static void resize_blocks(tarn_multipool *pool, size_t count, size_t limit) {
    while (count--) {
        size_t index = below(model.count),
               size = 1 + below((size_t)16 << below(below(200) ? 7 : 12));
        struct item *item = &model.items[index];
        if (item->alignment > 1) continue;
        verify(item);
        unsigned char *block = tarn_multipool_realloc(pool, item->start, item->size, size);
        if (!block) {
            assert_true(limit && errno == ENOMEM);
            continue;
        }
        for (size_t i = 0; i < min_size(min_size(size, item->size), MARKED_BYTES); i++)
            assert_int_equal(block[i], item->mark);
        *item = model.items[--model.count];
        admit(block, size, 1);
    }
}

static size_t loans_seen;

static void run_multipool(uint64_t seed) {
    memset(&model, 0, offsetof(struct model, items));
    model.seed = seed;
    model.room = watched ? MOST_LIVE / 20 : MOST_LIVE;
    tarn_multipool_options options = {0};
    options.max_size = below(2) ? 0 : 1 + below(1024);
    options.shared = !below(3);
    options.limit = below(2) ? 0 : 32 * KIB + below(below(2) ? MIB : MIB / 8);
    tarn_multipool *pool = tarn_multipool_create(&options);
    assert_non_null(pool);

    for (int steps = 0; steps < 100; steps++) {
        size_t choice = below(40);
        if (choice == 0) {
            tarn_multipool_clear(pool);
            model.count = 0;
        } else if (choice < 3) {
            tarn_multipool_trim(pool);
        } else if (choice < 7) {
            resize_blocks(pool, some(model.count), options.limit);
        } else if (choice < 20) {
            release_blocks(pool, some(model.count));
        } else {
            allocate_blocks(pool, some(model.room - model.count), options.limit);
        }
        check_multipool(pool);
        loans_seen += multipool_of(pool)->core.account.loans;
        tarn_multipool_stats stats = tarn_multipool_get_stats(pool);
        assert_int_equal(stats.blocks, model.count);
        assert_in_range(stats.backing, stats.used, stats.peak);
    }
    sort_and_verify();
    tarn_multipool_destroy(pool);
}

TEST(multipools_follow_the_model) {
    for (uint64_t seed = 0; seed < 3 * seeds(); seed++) run_multipool(seed * 7919 + 1);
    assert_true(watched || loans_seen > 1000);
}

TEST(a_limit_below_one_object_allows_none) {
    tarn_pool *tiny = tarn_pool_create(1, &(tarn_pool_options){.align = 64, .limit = 63});
    assert_null(tarn_pool_alloc(tiny));
    tarn_pool_destroy(tiny);
}

int main(int argc, char **argv) {
    watched = argc > 1 && strcmp(argv[1], "watched") == 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pools_follow_the_model),
        cmocka_unit_test(multipools_follow_the_model),
        cmocka_unit_test(a_limit_below_one_object_allows_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
