/* misuse KIND: commits it. The test reads what Tarn says. */
#include <stdlib.h>
#include <string.h>
#include <tarn/tarn.h>

static void *freed_at_exit;

static void free_at_exit(void) { tarn_free(freed_at_exit); }

/* As a C++ object with static storage would. */
__attribute__((constructor)) static void allocate_early(void) {
    freed_at_exit = tarn_malloc(1000);
    atexit(free_at_exit);
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    char *block = tarn_malloc(48);
    if (strcmp(argv[1], "leak") == 0) return 0;
    if (strcmp(argv[1], "overflow") == 0) block[48] = 1;
    tarn_free(block);
    if (strcmp(argv[1], "double_free") == 0) tarn_free(block);
    if (strcmp(argv[1], "late_read") == 0) return *(volatile char *)block;
    return 0;
}
