/* However many copies of Tarn the process has, malloc and the tarn_ functions share one heap. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tarn/tarn.h>

#define REQUIRE(ok) ((ok) ? (void)0 : (puts(#ok), exit(1)))

int main(void) {
    for (size_t size = 1; size < 1 << 22; size += size / 8 + 1) {
        char *block = calloc(1, size);
        REQUIRE(block && !block[size - 1]);
        REQUIRE(tarn_usable_size(block) == malloc_usable_size(block));
        tarn_free(realloc(tarn_realloc(block, 2 * size), 3 * size));
        tarn_free(aligned_alloc(4096, size));
        free(memset(tarn_malloc(size), 1, size));
    }

    tarn_heap *heap = tarn_heap_create(NULL);
    tarn_heap_use(heap);
    char *text = strdup("text");
    tarn_heap_use(NULL);
    REQUIRE(tarn_heap_get_stats(heap).blocks == 1);
    free(text);
    REQUIRE(tarn_heap_release(heap) == 0);

    tarn_set_limit(8 << 20);
    REQUIRE(!malloc(16 << 20));
    puts("one heap");
    return 0;
}
