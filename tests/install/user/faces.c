/* Uses the API, and has globals with the names of some of the engine's. */
#include <stdio.h>
#include <string.h>
#include <tarn/tarn.h>

int options, self, classes, lock_wait, page_take;

int main(void) {
    static char buffer[8192];
    tarn_pool *pool = tarn_pool_create(24, NULL);
    tarn_arena *arena = tarn_arena_create(NULL);
    tarn_heap *heap = tarn_heap_create(NULL);
    void *blocks[] = {tarn_malloc(24), tarn_pool_alloc(pool), tarn_arena_alloc(arena, 24),
                      tarn_heap_alloc(heap, 24),
                      tarn_fixed_alloc(tarn_fixed_init(buffer, sizeof buffer), 24)};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) memset(blocks[i], 1, 24);
    tarn_free(blocks[0]);
    tarn_pool_destroy(pool);
    tarn_arena_destroy(arena);
    tarn_heap_destroy(heap);
    puts(tarn_version());
    return options || self || classes || lock_wait || page_take;
}
