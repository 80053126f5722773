/* Random calls on a family of arenas, against a model that knows every block, cleanup and mark. */
#include "support/test.h"

#include "arena/arena.h"
#include "page/page.h"

#include <string.h>

enum { ARENAS = 6, EVENTS = 400, STEPS = 6000 };

/* What has happened to an arena, oldest first. A rewind undoes the end of this list. */
struct event {
    enum { GONE, BLOCK, CLEANUP, CHILD, MARK } kind;
    unsigned char *block, fill;
    size_t size;
    struct model *model; /* the child, or the cleanup's own */
    tarn_arena_mark mark;
};

static struct model {
    tarn_arena *arena;
    struct event *birth; /* in its parent */
    size_t limit, count;
    struct event events[EVENTS];
    unsigned char buffer[3000];
} models[ARENAS];

static uint64_t seed;
static struct event *expected[ARENAS * EVENTS];
static size_t expected_count, ran_count, refusals;

static void check_contents(const struct event *event, size_t size) {
    if (!size) return;
    assert_int_equal(event->block[0], event->fill);
    assert_true(memcmp(event->block, event->block + 1, size - 1) == 0);
}

static void check_invariants(const struct model *model) {
    struct arena *arena = arena_of(model->arena);
    tarn_arena *head = model->arena;
    arena_validate(arena);

    tarn_arena_stats stats = tarn_arena_get_stats(head);
    size_t live = 0, backing = arena->chunk_bytes + arena->spare_bytes + arena->big_bytes;
    if (arena->watch) backing = stats.used;
    for (const struct event *event = model->events; event < model->events + model->count; event++) {
        if (event->kind == BLOCK) live += event->size;
        if (event->kind == CHILD) backing += tarn_arena_get_stats(event->model->arena).backing;
    }
    assert_int_equal(stats.backing, backing);
    assert_true(stats.peak >= backing);
    assert_in_range(stats.used, live, backing + sizeof model->buffer);
    if (model->limit)
        assert_true(backing <= model->limit + (arena->watch ? sizeof model->buffer : 0));
}

static void cleanup(void *argument) {
    assert_true(ran_count < expected_count);
    assert_ptr_equal(argument, expected[ran_count++]);
}

/* Undoes the events from `first` on in the model, and lists the cleanups that should run. */
static void undo(struct model *model, size_t first) {
    for (size_t i = model->count; i-- > first;) {
        struct event *event = &model->events[i];
        if (event->kind == BLOCK) check_contents(event, event->size);
        if (event->kind != CHILD) continue;
        undo(event->model, 0);
        event->model->arena = NULL;
    }
    for (size_t i = model->count; i-- > first;)
        if (model->events[i].kind == CLEANUP) expected[expected_count++] = &model->events[i];
    model->count = first;
}

static struct event *record(struct model *model, struct event event) {
    model->events[model->count] = event;
    return &model->events[model->count++];
}

static size_t random_size(void) {
    static const size_t bounds[] = {2, 40, 40, 40, 300, 300, 300, 5000, 20000, 150000};
    return random_below(&seed, bounds[random_below(&seed, COUNT_OF(bounds))]);
}

static void record_block(struct model *model, unsigned char *block, size_t size) {
    unsigned char fill = (unsigned char)random_next(&seed);
    memset(block, fill, size);
    record(model, (struct event){.kind = BLOCK, .block = block, .size = size, .fill = fill});
}

static void allocate(struct model *model) {
    size_t size = random_size(), alignment = 16, way = random_below(&seed, 4);
    size_t used = tarn_arena_get_stats(model->arena).used;
    if (way == 0) alignment = (size_t)1 << random_below(&seed, random_below(&seed, 4) ? 7 : 16);
    unsigned char *block = way == 0   ? tarn_arena_aligned_alloc(model->arena, alignment, size)
                           : way == 1 ? tarn_arena_calloc(model->arena, 1, size)
                                      : tarn_arena_alloc(model->arena, size);
    if (!block) {
        assert_int_equal(errno, ENOMEM);
        assert_int_equal(tarn_arena_get_stats(model->arena).used, used);
        refusals++;
        return;
    }
    assert_int_equal((uintptr_t)block % alignment, 0);
    if (way == 1) check_contents(&(struct event){.block = block}, size);
    record_block(model, block, size);
}

static void change_block(struct model *model, struct event *event) {
    check_contents(event, event->size);
    if (random_below(&seed, 2)) {
        tarn_arena_free(model->arena, event->block, event->size);
        event->kind = GONE;
        return;
    }
    size_t size = random_size();
    unsigned char *block = tarn_arena_realloc(model->arena, event->block, event->size, size);
    assert_true(block || size > event->size);
    if (!block) return;
    event->block = block;
    event->kind = GONE;
    check_contents(event, min_size(size, event->size));
    record_block(model, block, size);
}

static void create(struct model *model, struct model *parent) {
    tarn_arena_options options = {.parent = parent ? parent->arena : NULL};
    if (!random_below(&seed, 3)) options.limit = PAGE_BYTES + random_below(&seed, MIB);
    if (!random_below(&seed, 4)) options.name = "model";
    options.shared = !random_below(&seed, 3);
    if (!random_below(&seed, 3)) {
        options.buffer = model->buffer + random_below(&seed, 32);
        options.buffer_size = random_below(&seed, sizeof model->buffer - 32);
        options.confined = !random_below(&seed, 4);
    }
    model->arena = tarn_arena_create(&options);
    assert_non_null(model->arena);
    if (random_below(&seed, 2)) model->arena = tarn_arena_local(model->arena);
    model->limit = options.limit;
    model->birth = parent ? record(parent, (struct event){.kind = CHILD, .model = model}) : NULL;
}

static void destroy(struct model *model) {
    undo(model, 0);
    tarn_arena_destroy(model->arena);
    model->arena = NULL;
    if (model->birth) model->birth->kind = GONE;
}

static void step(struct model *model, struct model *other) {
    size_t choice = random_below(&seed, 200);
    size_t back = random_below(&seed, random_below(&seed, 2) ? 1 : model->count);
    struct event *old = model->count ? &model->events[model->count - 1 - back] : NULL;
    if (!model->arena) {
        create(model, other->arena && other->count < EVENTS ? other : NULL);
    } else if (choice == 0) {
        destroy(model);
    } else if (choice < 3 || model->count == EVENTS) {
        undo(model, 0);
        tarn_arena_reset(model->arena);
        assert_int_equal(tarn_arena_get_stats(model->arena).used, 0);
    } else if (choice < 15) {
        record(model, (struct event){.kind = MARK, .mark = tarn_arena_get_mark(model->arena)});
    } else if (choice < 30) {
        if (tarn_arena_defer(model->arena, cleanup, &model->events[model->count]) == 0)
            record(model, (struct event){.kind = CLEANUP});
    } else if (choice < 90 && old && old->kind == CLEANUP) {
        assert_true(tarn_arena_cancel(model->arena, cleanup, old));
        assert_false(tarn_arena_cancel(model->arena, cleanup, old));
        old->kind = GONE;
    } else if (choice < 90 && old && old->kind == MARK) {
        undo(model, model->count - back);
        tarn_arena_rewind(model->arena, old->mark);
    } else if (choice < 90 && old && old->kind == BLOCK) {
        change_block(model, old);
    } else {
        allocate(model);
    }
}

TEST(arenas_follow_the_model) {
    for (uint64_t round = 1; round <= 6; round++) {
        seed = round;
        for (size_t i = 0; i < STEPS; i++) {
            expected_count = ran_count = 0;
            struct model *model = &models[random_below(&seed, ARENAS)];
            step(model, &models[random_below(&seed, ARENAS)]);
            assert_int_equal(ran_count, expected_count);
            for (model = models; model < models + ARENAS; model++)
                if (model->arena) check_invariants(model);
        }
        for (struct model *model = models; model < models + ARENAS; model++)
            if (model->arena) destroy(model);
        assert_int_equal(ran_count, expected_count);
    }
    assert_true(refusals > 100);
}

TEST(a_limit_below_a_page_holds) {
    tarn_arena *parent = tarn_arena_create(&(tarn_arena_options){.limit = 1024});
    tarn_arena *child = tarn_arena_create(&(tarn_arena_options){.parent = parent});
    size_t blocks = 0;
    while (tarn_arena_alloc(child, 128)) blocks++;
    assert_int_equal(blocks, 8);
    assert_null(tarn_arena_alloc(parent, 1));
    tarn_arena_destroy(parent);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arenas_follow_the_model),
        cmocka_unit_test(a_limit_below_a_page_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
