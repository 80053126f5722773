/* A heap in a static buffer. */
#include <tarn/fixed.h>

#include <stdio.h>

static unsigned char memory[16 * 1024];

int main(void) {
    tarn_fixed *heap = tarn_fixed_init(memory, sizeof memory);
    if (!heap) return 1;

    char *name = tarn_fixed_alloc(heap, 32);
    void *frame = tarn_fixed_aligned_alloc(heap, 256, 1500);
    if (!name || !frame) return 1;

    tarn_fixed_free(heap, name);
    tarn_fixed_free(heap, frame);

    tarn_fixed_stats stats = tarn_fixed_get_stats(heap);
    printf("peak %zu of %zu bytes; room for %zu\n", stats.peak, stats.capacity,
           tarn_fixed_largest(heap));
    return stats.used != 0;
}
