/* Watches the heap from inside the program. */
#include <tarn/tarn.h>

#include <stdlib.h>

static void check_heap(void) {
    tarn_stats stats = tarn_stats_read();
    if (stats.pinned > stats.resident / 2 && tarn_profile_active()) tarn_profile_write(NULL);
    tarn_stats_print(stdout, TARN_STATS_JSON);
}

int main(void) {
    void *block = tarn_malloc(1000);
    check_heap();
    bool counted = tarn_stats_usage().allocated >= 1000;
    tarn_free(block);
    return counted ? EXIT_SUCCESS : EXIT_FAILURE;
}
