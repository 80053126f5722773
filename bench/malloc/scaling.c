/* malloc_scaling CASE COUNT: prints the nanoseconds that one step of a case takes at that size.
 * The figure stays level as COUNT grows, unless some cost grows faster than the work. */
#include "support.h"

#include <sys/prctl.h>

static double per_step(uint64_t start, size_t steps) {
    return (double)(nanoseconds() - start) / (double)steps;
}

/* Allocates `count` blocks of 256 bytes on average, then frees them. */
static double objects(size_t count) {
    uint64_t state = 1, start = nanoseconds();
    chain *held = NULL;
    for (size_t i = 0; i < count; i++) chain_add(&held, 16 + below(&state, 481));
    chain_free(&held);
    return per_step(start, count);
}

enum { THREAD_ROUNDS = 20, THREAD_BLOCKS = 500 };
static pthread_barrier_t all_here;

static uint64_t work_among_others(size_t index) {
    uint64_t state = index + 1, sum = 0;
    pthread_barrier_wait(&all_here);
    for (int round = 0; round < THREAD_ROUNDS; round++) {
        chain *held = NULL;
        for (int i = 0; i < THREAD_BLOCKS; i++) chain_add(&held, spread_size(&state, 16, 6));
        sum += chain_free(&held);
    }
    pthread_barrier_wait(&all_here);
    return sum;
}

/* `count` threads, all alive at once, do the same work each. */
static double threads(size_t count) {
    uint64_t start = nanoseconds();
    pthread_barrier_init(&all_here, NULL, (unsigned)count);
    run_workers(count, work_among_others);
    return per_step(start, count * THREAD_ROUNDS * THREAD_BLOCKS);
}

/* Leaves `count` holes of `size` between live blocks, then asks for as many blocks that are a
 * little too large for any hole, and for as many that fit. The blocks stay untouched. */
static double search_holes(size_t count, size_t size) {
    void **held = must(calloc(count, 3 * sizeof *held));
    for (size_t i = 0; i < 2 * count; i++) held[i] = must(malloc(size));
    uint64_t start = nanoseconds();
    for (size_t i = 0; i < count; i++) free(held[2 * i]);
    for (size_t i = 0; i < count; i++) held[2 * count + i] = must(malloc(size + size / 4));
    for (size_t i = 0; i < count; i++) held[2 * i] = must(malloc(size));
    return per_step(start, count);
}

static double small_holes(size_t count) { return search_holes(count, 128); }
static double large_holes(size_t count) { return search_holes(count, 40 * KIB); }

/* Frees every fourth of `count` untouched blocks, so that no free run can merge with another.
 * Huge pages could make the blocks resident, 46 GiB of them, under any allocator. */
static double scattered_frees(size_t count) {
    if (prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)) fail("cannot turn huge pages off");
    void **held = must(calloc(count, sizeof *held));
    for (size_t i = 0; i < count; i++) held[i] = must(malloc(600 * KIB));
    uint64_t start = nanoseconds();
    for (size_t i = 0; i < count; i += 4) free(held[i]);
    return per_step(start, (count + 3) / 4);
}

/* One block grows by 16 bytes, `count` times. */
static double tiny_steps(size_t count) {
    enum { STEP = 16 };
    uint64_t start = nanoseconds();
    char *block = NULL;
    for (size_t i = 0; i < count; i++) {
        block = must(realloc(block, (i + 1) * STEP));
        block[i * STEP] = 1;
    }
    free(block);
    return per_step(start, count);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        double (*run)(size_t count);
        long most;
    } cases[] = {{"objects", objects, 1000000000},        {"threads", threads, 10000},
                 {"small-holes", small_holes, 100000000}, {"large-holes", large_holes, 1000000},
                 {"free", scattered_frees, 1000000},      {"realloc", tiny_steps, 100000000}};

    for (size_t i = 0; argc == 3 && i < COUNT_OF(cases); i++) {
        char *end;
        long count = strtol(argv[2], &end, 10);
        if (strcmp(argv[1], cases[i].name) != 0 || *end || count < 1 || count > cases[i].most)
            continue;
        printf("%.1f\n", cases[i].run((size_t)count));
        return 0;
    }
    fputs("usage: malloc_scaling CASE COUNT, one of\n", stderr);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        fprintf(stderr, "  %s 1..%ld\n", cases[i].name, cases[i].most);
    return 2;
}
