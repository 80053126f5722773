#include "faces.h"

#include <stdio.h>
#include <stdlib.h>
#include <tarn/tarn.h>

static enum face face;
static tarn_heap *heap;
static tarn_pool *pool;
static tarn_multipool *multipool;
static tarn_arena *arena;
static tarn_fixed *fixed;

static void print_and_abort(tarn_fixed_error error, const void *address, void *context) {
    (void)context;
    fprintf(stderr, "%s at %p\n", tarn_fixed_error_text(error), address);
    abort();
}

void face_open(enum face chosen, bool variant, size_t size) {
    static char buffer[4 << 20];
    tarn_fixed_options hooked = {.on_error = print_and_abort};
    face = chosen;
    if (face == HEAP) heap = tarn_heap_create(NULL);
    if (face == POOL) pool = tarn_pool_create(size, &(tarn_pool_options){.shared = variant});
    if (face == MULTIPOOL)
        multipool = tarn_multipool_create(&(tarn_multipool_options){.shared = variant});
    if (face == ARENA) arena = tarn_arena_create(&(tarn_arena_options){.shared = variant});
    if (face == FIXED)
        fixed = tarn_fixed_init_with(buffer, sizeof buffer, variant ? &hooked : NULL);
}

char *face_allocate(size_t size) {
    switch (face) {
    case MALLOC: return tarn_malloc(size);
    case HEAP: return tarn_heap_alloc(heap, size);
    case POOL: return tarn_pool_alloc(pool);
    case MULTIPOOL: return tarn_multipool_alloc(multipool, size);
    case ARENA: return tarn_arena_alloc(arena, size);
    default: return tarn_fixed_alloc(fixed, size);
    }
}

void face_free(void *block, size_t size) {
    switch (face) {
    case MALLOC:
    case HEAP: tarn_free_sized(block, size); break;
    case POOL: tarn_pool_free(pool, block); break;
    case MULTIPOOL: tarn_multipool_free(multipool, block, size); break;
    case ARENA: tarn_arena_free(arena, block, size); break;
    default: tarn_fixed_free(fixed, block);
    }
}

void face_resize(void *block, size_t old_size, size_t size) {
    void *resized = face == MULTIPOOL ? tarn_multipool_realloc(multipool, block, old_size, size)
                    : face == ARENA   ? tarn_arena_realloc(arena, block, old_size, size)
                    : face == FIXED   ? tarn_fixed_realloc(fixed, block, size)
                                      : tarn_realloc(block, size);
    if (!resized) _Exit(1);
}

void face_settle(void) {
    tarn_check();
    if (pool) tarn_pool_trim(pool);
    if (multipool) tarn_multipool_trim(multipool);
    if (arena) tarn_arena_reset(arena);
    tarn_trim();
}
