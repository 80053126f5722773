/* Memory stays in proportion to the live blocks however many places they are allocated from: a
   million stack depths by alloca, deep recursion, or thousands of fibers. */
#include "case.h"

#include <alloca.h>
#include <ucontext.h>

enum { BLOCKS = 1000000, SIZE = 48, FIBERS = 4000, STACKS_MIB = 64 };

static size_t keep_every, made;
static char *stacks;

static void allocate(void) {
    void *block = filled(SIZE);
    if (made++ % keep_every) free(block);
}

__attribute__((noinline)) static void allocate_below(size_t bytes) {
    *(volatile char *)alloca(bytes + 1) = 0;
    allocate();
}

static void at_every_depth(void) {
    for (size_t i = 0; i < BLOCKS; i++) allocate_below(16 * i);
}

__attribute__((noinline)) static void descend(size_t levels) {
    if (levels > 1) descend(levels - 1);
    allocate();
}

static void in_recursion(void) {
    for (int i = 0; i < 10; i++) descend(BLOCKS / 10);
}

static void as_one_fiber(void) {
    for (int i = 0; i < BLOCKS / FIBERS; i++) allocate();
}

static void run_on(char *stack, size_t size, void (*body)(void)) {
    ucontext_t fiber, home;
    REQUIRE(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    fiber.uc_link = &home;
    makecontext(&fiber, body, 0);
    REQUIRE(swapcontext(&home, &fiber) == 0);
}

static void require_bounded(void (*body)(void), size_t fibers, size_t stride) {
    size_t each = STACKS_MIB * MIB / fibers / 16 * 16;
    keep_every = stride;
    double base = anonymous_mib();
    for (size_t i = 0; i < fibers; i++) run_on(stacks + i * each, each, body);
    double added = anonymous_mib() - base, live = mib(BLOCKS / stride * SIZE);
    printf("%.1f MiB for %.1f live\n", added, live);
    REQUIRE(made == BLOCKS && added < 1.4 * live + 4);
}

static void by_alloca(size_t stride) { require_bounded(at_every_depth, 1, stride); }
static void by_recursion(size_t stride) { require_bounded(in_recursion, 1, stride); }
static void by_fibers(size_t stride) { require_bounded(as_one_fiber, FIBERS, stride); }

int main(void) {
    const size_t strides[] = {1, 8, BLOCKS};
    /* Resident already, so that a child's copies of these pages add nothing. */
    stacks = mmap(NULL, STACKS_MIB * MIB, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    REQUIRE(stacks != MAP_FAILED);
    CHECK_EACH(by_alloca, strides);
    CHECK_EACH(by_recursion, strides);
    CHECK_EACH(by_fibers, strides);
    return verdict();
}
