/* What <tarn/pool.h> promises, call by call. */
#include "support/test.h"

#include <tarn/tarn.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define OPTIONS(...) (&(tarn_pool_options){__VA_ARGS__})

static void *objects[200000];

static void fill(tarn_pool *pool, size_t count) {
    assert_int_equal(tarn_pool_alloc_bulk(pool, objects, count), 0);
}

static size_t exhaust(tarn_pool *pool) {
    size_t count = 0;
    for (errno = 0; (objects[count] = tarn_pool_alloc(pool));)
        assert_true(++count < COUNT_OF(objects));
    assert_int_equal(errno, ENOMEM);
    return count;
}

static size_t backing(tarn_pool *pool) { return tarn_pool_get_stats(pool).backing; }

TEST(bad_arguments_are_refused) {
    assert_fails(tarn_pool_create(0, NULL), EINVAL);
    assert_fails(tarn_pool_create(8, OPTIONS(.align = 24)), EINVAL);
    assert_fails(tarn_pool_create(8, OPTIONS(.reserved[4] = 1)), EINVAL);
    assert_fails(tarn_pool_create(SIZE_MAX, NULL), ENOMEM);
    assert_fails(tarn_pool_create(8, OPTIONS(.align = SIZE_MAX / 2 + 1)), ENOMEM);
    assert_fails(tarn_pool_create(24, OPTIONS(.initial = SIZE_MAX / 24 + 1)), ENOMEM);
    assert_fails(tarn_pool_create(24, OPTIONS(.max_growth = SIZE_MAX)), ENOMEM);
    assert_fails(tarn_pool_create_in(NULL, 4096, 8, NULL), EINVAL);
    assert_fails(tarn_pool_create_in(objects, SIZE_MAX, 8, NULL), EINVAL);
    assert_fails(tarn_pool_create_in(objects, 4096, 0, NULL), EINVAL);
    assert_fails(tarn_pool_create_in(objects, 16, 8, NULL), ENOMEM);
    assert_fails(tarn_pool_create_in(objects, 4096, 4096, NULL), ENOMEM);

    tarn_pool *pool = tarn_pool_create(24, NULL);
    assert_refused(tarn_pool_reserve(pool, SIZE_MAX) == -1, ENOMEM);
    assert_refused(tarn_pool_reserve(pool, PTRDIFF_MAX / 24) == -1, ENOMEM);
    assert_refused(tarn_pool_alloc_bulk(pool, objects, SIZE_MAX / 8) == -1, ENOMEM);
    assert_int_equal(backing(pool), 0);
    tarn_pool_free(pool, NULL);
    tarn_pool_destroy(pool);
    tarn_pool_destroy(NULL);
}

TEST(any_size_and_alignment) {
    for (size_t align = 1; align <= 4 * MIB; align *= 4) {
        for (size_t size = 1; size < 8 * MIB; size = size * 11 + 1) {
            tarn_pool *pool = tarn_pool_create(size, OPTIONS(.align = align));
            fill(pool, 3);
            assert_int_equal(tarn_pool_get_stats(pool).object_size, (size + align - 1) & -align);
            for (size_t i = 0; i < 3; i++) {
                assert_int_equal((uintptr_t)objects[i] % align, 0);
                ((char *)objects[i])[size - 1] = (char)i;
            }
            for (size_t i = 0; i < 3; i++) assert_int_equal(((char *)objects[i])[size - 1], i);
            tarn_pool_destroy(pool);
        }
    }
}

TEST(freed_objects_are_reused_before_the_pool_grows) {
    tarn_pool *pool = tarn_pool_create(24, NULL);
    void *first = tarn_pool_alloc(pool);
    tarn_pool_free(pool, first);
    assert_ptr_equal(tarn_pool_alloc(pool), first);

    fill(pool, 50000);
    size_t peak = tarn_pool_get_stats(pool).peak;
    for (size_t gap = 1; gap < 5; gap++) {
        for (size_t i = 0; i < 50000; i += gap) tarn_pool_free(pool, objects[i]);
        for (size_t i = 0; i < 50000; i += gap) objects[i] = tarn_pool_alloc(pool);
        assert_in_range(tarn_pool_get_stats(pool).peak, peak, peak + (gap == 1) * 128 * KIB);
        peak = tarn_pool_get_stats(pool).peak;
    }
    tarn_pool_destroy(pool);
}

TEST(growth_doubles_from_initial_up_to_max_growth) {
    tarn_pool *pool = tarn_pool_create(1024, OPTIONS(.initial = 40, .max_growth = 200));
    static const size_t capacities[] = {40, 80, 160, 320, 520, 720};
    assert_int_equal(backing(pool), 0);
    for (size_t step = 0, live = 0; step < COUNT_OF(capacities); step++) {
        for (; live < capacities[step]; live++) {
            assert_non_null(tarn_pool_alloc(pool));
            assert_int_equal(tarn_pool_get_stats(pool).capacity, capacities[step]);
        }
    }
    tarn_pool_destroy(pool);
}

TEST(the_limit_holds_and_is_nearly_all_usable) {
    static const size_t limits[] = {1000, 8 * KIB, 100000, MIB};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        tarn_pool *pool = tarn_pool_create(64, OPTIONS(.limit = limits[i]));
        size_t count = exhaust(pool);
        assert_in_range(count * 64, limits[i] * 9 / 10, limits[i]);
        assert_refused(tarn_pool_reserve(pool, 1) == -1, ENOMEM);
        tarn_pool_free(pool, objects[0]);
        assert_refused(tarn_pool_alloc_bulk(pool, objects, 2) == -1, ENOMEM);
        assert_int_equal(exhaust(pool), 1);
        tarn_pool_destroy(pool);
    }
}

TEST(a_reserve_lasts_until_the_pool_is_trimmed) {
    tarn_pool *pool = tarn_pool_create(24, OPTIONS(.shared = true));
    assert_int_equal(tarn_pool_reserve(pool, 100000), 0);
    size_t reserved = backing(pool);
    fill(pool, 100000);
    tarn_pool_free_bulk(pool, objects, 100000);
    tarn_pool_clear(pool);
    tarn_trim();
    assert_int_equal(backing(pool), reserved);

    size_t limit = tarn_set_limit(1);
    fill(pool, 100000);
    tarn_set_limit(limit);
    tarn_pool_clear(pool);
    assert_true(tarn_pool_trim(pool) >= reserved);
    assert_int_equal(backing(pool), 0);
    tarn_pool_destroy(pool);
}

TEST(a_reserve_that_fails_gives_back_what_it_took) {
    tarn_pool *pool = tarn_pool_create(64, OPTIONS(.limit = 80 * KIB));
    assert_int_equal(tarn_pool_reserve(pool, 1000), 0);
    assert_refused(tarn_pool_reserve(pool, 2000) == -1, ENOMEM);
    assert_int_equal(backing(pool), 64 * KIB);
    tarn_pool_destroy(pool);
}

/* Hooks: a node frees its partner when it is finalised. */

struct node {
    struct node *partner;
    int *ends;
};

static tarn_pool *hooked;
static bool refusing;

static bool construct_node(void *object, void *ends) {
    *(struct node *)object = (struct node){.ends = ends};
    if (refusing) errno = EDOM;
    return !refusing;
}

static void finalize_node(void *object, void *context) {
    struct node *node = object;
    assert_ptr_equal(node->ends, context);
    ++*node->ends;
    node->ends = NULL;
    tarn_pool_free(hooked, node->partner);
    errno = ERANGE;
}

static struct node *make_pair(void) {
    struct node *first = tarn_pool_alloc(hooked);
    first->partner = tarn_pool_alloc(hooked);
    return first;
}

TEST(hooks_run_once_for_each_object) {
    int ends = 0;
    hooked =
        tarn_pool_create(sizeof(struct node), OPTIONS(.construct = construct_node,
                                                      .finalize = finalize_node, .context = &ends));
    errno = 0;
    tarn_pool_free(hooked, make_pair());
    assert_int_equal(ends, 2);
    assert_int_equal(errno, 0);

    refusing = true;
    assert_fails(tarn_pool_alloc(hooked), EDOM);
    refusing = false;
    assert_int_equal(tarn_pool_get_stats(hooked).live, 0);

    for (int i = 0; i < 1000; i++) {
        struct node *first = make_pair();
        first->partner->partner = first;
    }
    tarn_pool_clear(hooked);
    assert_int_equal(ends, 2002);
    make_pair();
    tarn_pool_destroy(hooked);
    assert_int_equal(ends, 2004);
}

static int stop_at_third(void *object, void *visits) {
    (void)object;
    return ++*(int *)visits == 3 ? 7 : 0;
}

static int count_one(void *object, void *count) {
    (void)object;
    ++*(size_t *)count;
    return 0;
}

static int count_all(void *object, void *pool) {
    (void)object;
    size_t count = 0;
    tarn_pool_each(pool, count_one, &count);
    return count != 500;
}

static int breed(void *object, void *pool) {
    (void)object;
    for (int i = 0; i < 2; i++)
        if (!tarn_pool_alloc(pool)) return 1;
    return 0;
}

TEST(walks_stop_nest_and_end) {
    tarn_pool *pool = tarn_pool_create(24, OPTIONS(.limit = MIB));
    int visits = 0;
    assert_int_equal(tarn_pool_each(pool, stop_at_third, &visits), 0);
    fill(pool, 500);
    assert_int_equal(tarn_pool_each(pool, stop_at_third, &visits), 7);
    assert_int_equal(visits, 3);
    assert_int_equal(tarn_pool_each(pool, count_all, pool), 0);
    assert_int_equal(tarn_pool_each(pool, breed, pool), 0);
    assert_true(tarn_pool_get_stats(pool).live >= 1500);
    tarn_pool_destroy(pool);
}

TEST(a_pool_owns_only_its_live_objects) {
    tarn_pool *pool = tarn_pool_create(24, NULL), *other = tarn_pool_create(24, NULL);
    char *object = tarn_pool_alloc(pool), *block = tarn_malloc(24);
    void *strangers[] = {NULL,      &pool, block, object + 1, object + 24, tarn_pool_alloc(other),
                         (void *)-8};
    for (size_t i = 0; i < COUNT_OF(strangers); i++)
        assert_false(tarn_pool_owns(pool, strangers[i]));
    assert_true(tarn_pool_owns(pool, object));
    tarn_pool_free(pool, object);
    assert_false(tarn_pool_owns(pool, object));
    tarn_free(block);
    tarn_pool_destroy(pool);
    tarn_pool_destroy(other);
}

TEST(a_buffer_holds_what_the_macro_says_at_any_address) {
    static const size_t counts[] = {1, 64, 512, 513, 3000, 65472, 65473, 150000};
    static const size_t sizes[] = {1, 16, 24};
    size_t limit = tarn_set_limit(1);
    for (size_t i = 0; i < COUNT_OF(counts) * COUNT_OF(sizes); i++) {
        size_t count = counts[i / COUNT_OF(sizes)], size = sizes[i % COUNT_OF(sizes)];
        size_t bytes = TARN_POOL_BUFFER_SIZE(size, count), offset = i % 16;
        char *memory = malloc(offset + bytes), *buffer = memset(memory + offset, 0xA5, bytes);
        tarn_pool *pool = tarn_pool_create_in(buffer, bytes, size, NULL);
        size_t got = exhaust(pool);
        assert_true(got >= count);
        for (size_t n = 0; n < got; n++) memset(objects[n], 0xFF, size);
        assert_in_range(objects[got - 1], buffer, buffer + bytes - size);
        tarn_pool_free_bulk(pool, objects, got);
        assert_int_equal(tarn_pool_trim(pool), 0);
        assert_int_equal(exhaust(pool), got);
        tarn_pool_destroy(pool);
        free(memory);
    }
    tarn_set_limit(limit);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(any_size_and_alignment),
        cmocka_unit_test(freed_objects_are_reused_before_the_pool_grows),
        cmocka_unit_test(growth_doubles_from_initial_up_to_max_growth),
        cmocka_unit_test(the_limit_holds_and_is_nearly_all_usable),
        cmocka_unit_test(a_reserve_lasts_until_the_pool_is_trimmed),
        cmocka_unit_test(a_reserve_that_fails_gives_back_what_it_took),
        cmocka_unit_test(hooks_run_once_for_each_object),
        cmocka_unit_test(walks_stop_nest_and_end),
        cmocka_unit_test(a_pool_owns_only_its_live_objects),
        cmocka_unit_test(a_buffer_holds_what_the_macro_says_at_any_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
