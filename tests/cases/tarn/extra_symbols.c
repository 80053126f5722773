/* Tarn also defines the names that only older or newer C libraries have, and each really frees. */
#include "../case.h"

static void *find(const char *name) {
    void *function = dlsym(RTLD_DEFAULT, name);
    if (!function) give_up(__LINE__, name);
    return function;
}

int main(void) {
    void (*old_free)(void *) = find("cfree"), (*old_alias)(void *) = find("__libc_cfree");
    void (*sized)(void *, size_t) = find("free_sized");
    void (*aligned_sized)(void *, size_t, size_t) = find("free_aligned_sized");
    int (*aligned_alias)(void **, size_t, size_t) = find("__posix_memalign");
    sized(NULL, 0);
    aligned_sized(NULL, 64, 0);
    double base = rss_mib();
    for (size_t i = 0; i < 3000; i++) {
        size_t size = (size_t)3 << i % 17;
        void *block;
        old_free(filled(size));
        old_alias(filled(size));
        sized(filled(size), size);
        sized(resized(filled(size + size / 2), size), size);
        aligned_sized(memset(aligned_alloc(4096, size), FILL, size), 4096, size);
        REQUIRE(aligned_alias(&block, 256, size) == 0 && (uintptr_t)block % 256 == 0);
        free(block);
    }
    double grown = rss_mib() - base;
    printf("%.0f MiB grown\n", grown);
    return grown >= 24;
}
