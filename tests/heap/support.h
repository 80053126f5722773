/* What the tests of private heaps share. */
#ifndef TARN_TESTS_HEAP_SUPPORT_H
#define TARN_TESTS_HEAP_SUPPORT_H

#include "support/process.h"

#include <tarn/tarn.h>

#include <errno.h>
#include <pthread.h>

static inline tarn_heap *limited_heap(size_t limit) {
    tarn_heap *heap = tarn_heap_create(&(tarn_heap_options){.limit = limit});
    assert_non_null(heap);
    return heap;
}

static inline size_t live_blocks(tarn_heap *heap) { return tarn_heap_get_stats(heap).blocks; }

/* Enough calls that this thread has a cache, with free blocks of this size in it. */
static inline void warm_up(tarn_heap *heap, size_t size) {
    for (size_t i = 0; i < 800; i++) tarn_free(tarn_heap_alloc(heap, size));
}

/* Allocates until the heap refuses. The blocks are linked through their first words. */
static inline size_t fill(tarn_heap *heap, size_t size, void **list) {
    size_t total = 0;
    for (void **block; (block = tarn_heap_alloc(heap, size)); total += size) {
        *block = *list;
        *list = block;
    }
    return total;
}

static inline void free_list(void **list) {
    for (void *block; (block = *list);) {
        *list = *(void **)block;
        tarn_free(block);
    }
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, body, argument), 0);
    return thread;
}

#endif
