/* A double free stops the program at every size and from every entry point, with one other free
   in between or with enough to overflow a cache. */
#include "misuse.h"

static void free_around(void *block, size_t size, size_t count) {
    static void *others[3000];
    void *volatile again = block;
    for (size_t i = 0; i < count; i++) others[i] = victim(size);
    free(block);
    for (size_t i = 0; i < count; i++) free(others[i]);
    free(again);
}

static void with_cold_caches(size_t size) { free_around(victim(size), size, 1); }
static void with_warm_caches(size_t size) { warm_up(size), free_around(victim(size), size, 1); }
static void after_many_frees(size_t size) { free_around(victim(size), size, 3000); }
static void from_calloc(size_t size) { free_around(calloc(1, size), size, 1); }
static void from_aligned_alloc(size_t size) { free_around(aligned_alloc(64, size), size, 1); }

int main(void) {
    CHECK_STOPS(with_cold_caches, 0, SIZE_MAX);
    CHECK_STOPS(with_warm_caches, 0, SIZE_MAX);
    CHECK_STOPS(after_many_frees, 0, 3000);
    CHECK_STOPS(from_calloc, 0, SIZE_MAX);
    CHECK_STOPS(from_aligned_alloc, 0, SIZE_MAX);
    return verdict();
}
