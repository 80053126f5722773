/* Survivors hold little where every block comes through one xmalloc, and only the calls that led to
   it differ. */
#include "sites.h"

__attribute__((noinline)) static void *xmalloc(size_t size) {
    void *block = malloc(size);
    REQUIRE(block);
    return block;
}

__attribute__((noinline)) static void *remember(void *kept, size_t size) {
    return linked(kept, xmalloc(size), size);
}

static void by_xmalloc(size_t size) {
    double base = anonymous_mib();
    void *dropped = NULL, *kept = NULL;
    for (size_t i = 0; i < TASK_MIB * MIB / size; i++) {
        dropped = linked(dropped, xmalloc(size), size);
        if (i % SURVIVAL == 0) kept = remember(kept, size);
    }
    for (void *next; dropped; dropped = next) next = *(void **)dropped, free(dropped);
    require_little_held(base, size);
}

int main(void) {
    CHECK_EACH(by_xmalloc, site_sizes);
    return verdict();
}
