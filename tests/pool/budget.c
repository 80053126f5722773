/* One budget for a task: pools, multipools and arenas that draw on a private heap's limit. These
 * run in debug mode too. */
#include "support/test.h"

#include <tarn/tarn.h>

#define LIMIT MIB
enum { SIZE = 128 };

enum kind { POOL, SHARED_POOL, MULTIPOOL, LARGER_BLOCKS, ARENA, SHARED_ARENA, CHILD_ARENA, KINDS };

struct user {
    tarn_pool *pool;
    tarn_multipool *multipool;
    tarn_arena *arena, *root;
};

static struct user open_user(enum kind kind, tarn_heap *heap) {
    struct user user = {0};
    if (kind <= SHARED_POOL) {
        user.pool = tarn_pool_create(SIZE, &(tarn_pool_options){.heap = heap, .shared = kind});
    } else if (kind <= LARGER_BLOCKS) {
        tarn_multipool_options options = {.heap = heap, .max_size = kind == MULTIPOOL ? SIZE : 8};
        user.multipool = tarn_multipool_create(&options);
    } else {
        tarn_arena_options options = {.heap = heap, .shared = kind == SHARED_ARENA};
        user.arena = user.root = tarn_arena_create(&options);
        if (kind == CHILD_ARENA)
            user.arena = tarn_arena_create(&(tarn_arena_options){.parent = user.root});
    }
    assert_true(user.pool || user.multipool || user.arena);
    return user;
}

static void *take(struct user user) {
    return user.pool        ? tarn_pool_alloc(user.pool)
           : user.multipool ? tarn_multipool_alloc(user.multipool, SIZE)
                            : tarn_arena_alloc(user.arena, SIZE);
}

/* Returns the bytes that it got, which stop at 4 * LIMIT. */
static size_t fill(struct user user) {
    size_t bytes = 0;
    while (bytes < 4 * LIMIT && take(user)) bytes += SIZE;
    if (bytes < 4 * LIMIT) assert_int_equal(errno, ENOMEM);
    return bytes;
}

static void clear(struct user user) {
    if (user.pool) tarn_pool_clear(user.pool);
    if (user.multipool) tarn_multipool_clear(user.multipool);
    if (user.arena) tarn_arena_reset(user.arena);
}

static void close_user(struct user user) {
    tarn_pool_destroy(user.pool);
    tarn_multipool_destroy(user.multipool);
    tarn_arena_destroy(user.root);
}

static tarn_heap *limited_heap(void) {
    return tarn_heap_create(&(tarn_heap_options){.limit = LIMIT});
}

TEST(each_shares_the_limit_with_the_heap_and_gives_it_back) {
    for (enum kind kind = 0; kind < KINDS; kind++) {
        tarn_heap *heap = limited_heap();
        struct user user = open_user(kind, heap);
        void *half = tarn_heap_alloc(heap, LIMIT / 2);
        assert_in_range(fill(user), LIMIT * 45 / 100, LIMIT / 2);
        assert_fails(tarn_heap_alloc(heap, 64 * KIB), ENOMEM);
        tarn_free(half);
        assert_in_range(fill(user), LIMIT * 45 / 100, LIMIT * 55 / 100);
        clear(user);
        assert_non_null(tarn_heap_alloc(heap, LIMIT - 16 * KIB));
        close_user(user);
        tarn_heap_destroy(heap);
    }
}

static size_t calls;

static bool double_once(size_t size, void *heap) {
    assert_true(size >= SIZE);
    return !calls++ && tarn_heap_set_limit(heap, 2 * LIMIT);
}

TEST(the_heaps_callback_may_raise_the_limit) {
    for (enum kind kind = 0; kind < KINDS; kind++) {
        tarn_heap *heap = limited_heap();
        tarn_heap_on_limit(heap, double_once, heap);
        struct user user = open_user(kind, heap);
        calls = 0;
        assert_in_range(fill(user), 2 * LIMIT * 95 / 100, 2 * LIMIT);
        assert_true(calls >= 2);
        close_user(user);
        tarn_heap_destroy(heap);
    }
}

TEST(the_heap_may_end_first) {
    for (enum kind kind = 0; kind < KINDS; kind++) {
        tarn_heap *heap = limited_heap();
        struct user user = open_user(kind, heap);
        char *block = take(user);
        tarn_heap_destroy(heap);
        block[SIZE - 1] = 1;
        assert_non_null(take(user));
        close_user(user);
    }
}

TEST(a_limit_of_its_own_holds_too) {
    tarn_heap *heap = limited_heap();
    struct user user = {
        .pool = tarn_pool_create(SIZE, &(tarn_pool_options){.heap = heap, .limit = LIMIT / 4})};
    assert_in_range(fill(user), LIMIT / 5, LIMIT / 4);
    close_user(user);
    tarn_heap_destroy(heap);
}

TEST(a_child_draws_on_the_heap_of_its_parent_or_none) {
    tarn_heap *heap = limited_heap(), *other = limited_heap();
    tarn_arena *parent = tarn_arena_create(&(tarn_arena_options){.heap = heap});
    assert_non_null(tarn_arena_create(&(tarn_arena_options){.parent = parent, .heap = heap}));
    assert_fails(tarn_arena_create(&(tarn_arena_options){.parent = parent, .heap = other}), EINVAL);
    tarn_arena_destroy(parent);
    tarn_heap_destroy(heap);
    tarn_heap_destroy(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_shares_the_limit_with_the_heap_and_gives_it_back),
        cmocka_unit_test(the_heaps_callback_may_raise_the_limit),
        cmocka_unit_test(the_heap_may_end_first),
        cmocka_unit_test(a_limit_of_its_own_holds_too),
        cmocka_unit_test(a_child_draws_on_the_heap_of_its_parent_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
