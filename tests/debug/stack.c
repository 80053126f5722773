/* The stack walker, against the return addresses that each frame noted for itself. */
#include "support/test.h"

#include "debug/trace.h"

#include <alloca.h>
#include <pthread.h>
#include <string.h>

enum { DEEPEST = 24 };

struct descent {
    uint64_t seed;
    size_t depth, goal, mistakes;
    void *returns[DEEPEST + 1];
};

static void descend(struct descent *descent);

/* Notes where the frame returns to, and keeps the call from being a tail call. */
#define PASS_THROUGH(descent, local)                                                               \
    (descent)->returns[(descent)->depth++] = __builtin_return_address(0);                          \
    descend(descent);                                                                              \
    __asm__ volatile("" : : "r"(local) : "memory")

static NOINLINE void plain(struct descent *descent) { PASS_THROUGH(descent, 0); }

static NOINLINE void large(struct descent *descent) {
    char local[40000];
    PASS_THROUGH(descent, local);
}

static NOINLINE void variable(struct descent *descent) {
    char *local = alloca(1 + random_below(&descent->seed, 200));
    PASS_THROUGH(descent, local);
}

static NOINLINE void realigned(struct descent *descent) {
    _Alignas(128) char local[128];
    char *more = alloca(1 + random_below(&descent->seed, 200));
    __asm__ volatile("" : : "r"(more));
    PASS_THROUGH(descent, local);
}

/* `frames` may start with a frame or two of the capture itself. */
static bool agree(const struct descent *descent, void *const *frames, size_t count) {
    size_t first = 0;
    while (first < count && frames[first] != descent->returns[descent->depth - 1]) first++;
    if (first > 2 || count < first + (descent->depth < 14 ? descent->depth : 14)) return false;
    for (size_t i = 0; i < descent->depth && first + i < count; i++)
        if (frames[first + i] != descent->returns[descent->depth - 1 - i]) return false;
    return true;
}

static NOINLINE void bottom(struct descent *descent) {
    descent->returns[descent->depth++] = __builtin_return_address(0);
    void *frames[2 * DEEPEST];
    descent->mistakes += !agree(descent, frames, os_stack_capture(frames, COUNT_OF(frames)));
    const struct trace *trace = trace_of(trace_here());
    descent->mistakes += !agree(descent, trace->frames, trace->depth);
}

static inline __attribute__((always_inline)) void descend(struct descent *descent) {
    static void (*const volatile kinds[])(struct descent *) = {plain, large, variable, realigned};
    if (descent->depth == descent->goal)
        bottom(descent);
    else
        kinds[random_below(&descent->seed, COUNT_OF(kinds))](descent);
}

/* Shallow stacks come again, and so from memory, between others that start alike. */
static void *descend_often(void *argument) {
    struct descent *descent = argument;
    for (size_t i = 0; i < 20000; i++) {
        descent->depth = 0;
        descent->goal = random_below(&descent->seed, i % 8 ? 6 : DEEPEST);
        descend(descent);
    }
    return NULL;
}

TEST(every_kind_of_frame_is_followed_in_every_thread) {
    struct descent descents[4] = {{.seed = 1}, {.seed = 2}, {.seed = 3}, {.seed = 4}};
    pthread_t threads[COUNT_OF(descents)];
    pthread_attr_t roomy;
    pthread_attr_init(&roomy);
    pthread_attr_setstacksize(&roomy, 4 * MIB);
    for (size_t i = 1; i < COUNT_OF(descents); i++)
        assert_int_equal(pthread_create(&threads[i], &roomy, descend_often, &descents[i]), 0);
    descend_often(&descents[0]);
    for (size_t i = 1; i < COUNT_OF(descents); i++) pthread_join(threads[i], NULL);
    for (size_t i = 0; i < COUNT_OF(descents); i++) assert_int_equal(descents[i].mistakes, 0);
}

TEST(a_trace_is_stored_once) {
    void *frames[] = {(void *)1, (void *)2}, *swapped[] = {(void *)2, (void *)1};
    uint32_t number = trace_intern(frames, 2), noted = trace_with_note(number, "a.c:1");
    assert_int_equal(trace_intern(frames, 2), number);
    assert_int_not_equal(trace_intern(swapped, 2), number);
    assert_int_not_equal(trace_with_note(number, "a.c:2"), noted);
    assert_string_equal(trace_of(noted)->note, "a.c:1");
    assert_memory_equal(trace_of(noted)->frames, frames, sizeof frames);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_frame_is_followed_in_every_thread),
        cmocka_unit_test(a_trace_is_stored_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
