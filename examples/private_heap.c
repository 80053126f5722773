/* A task runs in a private heap, and its result outlives it. */
#include <tarn/heap.h>

#include <stdio.h>

/* Stands for code that cannot be changed. With libtarn-malloc it could call malloc and free. */
static int *squares(int count) {
    int *work = tarn_malloc(1 << 20), *result = tarn_calloc((size_t)count, sizeof *result);
    for (int i = 0; work && result && i < count; i++) result[i] = work[i] = i * i;
    tarn_free(work);
    return result;
}

int main(void) {
    tarn_heap_options options = {.limit = 8 << 20, .name = "task"};
    tarn_heap *heap = tarn_heap_create(&options);
    if (!heap) return 1;

    tarn_heap *before = tarn_heap_use(heap);
    int *result = squares(10);
    tarn_heap_use(before);

    size_t peak = tarn_heap_get_stats(heap).peak;
    size_t survivors = tarn_heap_release(heap); /* result stays valid */

    if (!result) return 1;
    printf("%d; the task took %zu bytes and left %zu block\n", result[9], peak, survivors);
    tarn_free(result);
    return survivors != 1;
}
