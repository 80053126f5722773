/* Leaks into the pool, multipool, arena or private heap that the argument names, beside a busier
 * line that frees all its blocks. The tests find each line by its comment. */
#include <tarn/tarn.h>

#include <string.h>

enum { SIZE = 64, ROUNDS = (40 << 20) / SIZE };

static void *touch(void *block) { return memset(block, 1, SIZE); }

static void from_pool(bool shared) {
    tarn_pool *pool =
        tarn_pool_create(SIZE, &(tarn_pool_options){.name = "nodes", .shared = shared});
    for (int i = 0; i < ROUNDS; i++) {
        touch(tarn_pool_alloc(pool)); // pool
        tarn_pool_free(pool, touch(tarn_pool_alloc(pool)));
    }
}

static void from_multipool(void) {
    tarn_multipool *pool = tarn_multipool_create(&(tarn_multipool_options){.name = "nodes"});
    for (int i = 0; i < ROUNDS; i++) {
        size_t size = i % 2 ? SIZE : 1000;
        touch(tarn_multipool_alloc(pool, SIZE)); // multipool
        tarn_multipool_free(pool, touch(tarn_multipool_alloc(pool, size)), size);
    }
}

static void from_arena(void) {
    tarn_arena *arena = tarn_arena_create(&(tarn_arena_options){.name = "nodes"});
    for (int i = 0; i < ROUNDS; i++) {
        touch(tarn_arena_alloc(arena, SIZE)); // arena
        tarn_arena_mark mark = tarn_arena_get_mark(arena);
        touch(tarn_arena_alloc(arena, 4 * SIZE));
        tarn_arena_rewind(arena, mark);
    }
}

static void from_heap(void) {
    tarn_heap *heap = tarn_heap_create(&(tarn_heap_options){.name = "nodes"});
    for (int i = 0; i < ROUNDS; i++) {
        touch(tarn_heap_alloc(heap, SIZE)); // heap
        tarn_free(touch(tarn_heap_alloc(heap, SIZE)));
    }
}

int main(int count, char **arguments) {
    if (!strcmp(arguments[1], "pool")) from_pool(count > 2);
    if (!strcmp(arguments[1], "multipool")) from_multipool();
    if (!strcmp(arguments[1], "arena")) from_arena();
    if (!strcmp(arguments[1], "heap")) from_heap();
}
