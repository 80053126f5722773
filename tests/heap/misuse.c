/* The misuses of a private heap that a release build stops. */
#include "support.h"

static tarn_heap *heap;
static pthread_barrier_t in_use;

static void *use_for_ever(void *unused) {
    tarn_heap_use(heap);
    pthread_barrier_wait(&in_use);
    pause();
    return unused;
}

static tarn_heap *heap_of_another_thread(void) {
    heap = tarn_heap_create(NULL);
    pthread_barrier_init(&in_use, NULL, 2);
    start_thread(use_for_ever, NULL);
    pthread_barrier_wait(&in_use);
    return heap;
}

static void destroy_in_use(void) { tarn_heap_destroy(heap_of_another_thread()); }
static void clear_in_use(void) { tarn_heap_clear(heap_of_another_thread()); }

static void release_in_use_by_both(void) {
    tarn_heap_use(heap_of_another_thread());
    tarn_heap_release(heap);
}

TEST(ending_a_heap_that_another_thread_uses) {
    assert_stops(destroy_in_use, "tarn_heap_destroy: the heap");
    assert_stops(clear_in_use, "tarn_heap_clear: the heap");
    assert_stops(release_in_use_by_both, "another thread is using it");
}

static size_t size;
static bool warm;

static char *new_block(void) {
    heap = tarn_heap_create(NULL);
    if (warm) warm_up(heap, size);
    return tarn_heap_alloc(heap, size);
}

static void free_twice(void) {
    char *block = new_block();
    tarn_free(block);
    tarn_free(block);
}

static void free_twice_apart(void) {
    char *block = new_block(), *other = tarn_heap_alloc(heap, size);
    tarn_free(block);
    tarn_free(other);
    tarn_free(block);
}

static void *free_it(void *block) {
    if (warm) warm_up(heap, 300);
    tarn_free(block);
    return NULL;
}

static void free_in_two_threads(void) {
    char *block = new_block();
    tarn_free(block);
    pthread_join(start_thread(free_it, block), NULL);
}

static void free_twice_far_apart(void) {
    static char *others[400];
    char *block = new_block();
    for (size_t i = 0; i < COUNT_OF(others) && size < MIB; i++)
        others[i] = tarn_heap_alloc(heap, size);
    tarn_free(block);
    for (size_t i = 1; i < COUNT_OF(others); i++) tarn_free(others[i]);
    tarn_free(block);
}

static void free_twice_across_a_trim(void) {
    char *block = new_block();
    tarn_heap_alloc(heap, size);
    tarn_free(block);
    tarn_trim();
    tarn_free(block);
}

static void resize_freed(void) {
    char *block = new_block();
    tarn_free(block);
    tarn_realloc(block, size);
}

static void free_after_moving(void) {
    char *block = new_block();
    tarn_realloc(block, 1);
    tarn_free(block);
}

static void resize_inside(void) { tarn_realloc(new_block() + 16, size - 16); }

static void free_after_destroy(void) {
    char *block = new_block();
    tarn_heap_destroy(heap);
    tarn_free(block);
}

static void free_misaligned(void) { tarn_free(new_block() + 8); }

static void free_inside(void) {
    tarn_free(new_block() + 16);
    tarn_heap_release(heap);
}

TEST(bad_frees) {
    static const size_t sizes[] = {64, 5000, 100000, 4 * MIB};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        size = sizes[i / 2];
        warm = i % 2;
        assert_stops(free_twice, "double free");
        assert_stops(free_twice_apart, "double free");
        assert_stops(free_in_two_threads, "double free");
        assert_stops(free_twice_far_apart, "double free");
        assert_stops(free_twice_across_a_trim, "double free");
        assert_stops(resize_freed, "double free");
        assert_stops(free_after_moving, "double free");
        assert_stops(resize_inside, "interior");
        assert_stops(free_after_destroy, "double free");
        assert_stops(free_misaligned, "interior");
        assert_stops(free_inside, "interior");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ending_a_heap_that_another_thread_uses),
        cmocka_unit_test(bad_frees),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
