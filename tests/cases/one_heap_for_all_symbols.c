/* Each allocator symbol of the C library is replaced along with malloc, since one that is left out
   acts on the other heap. Blocks pass freely between the aliases and the plain names. */
#include "case.h"

static void *find(const char *name) { return dlsym(RTLD_DEFAULT, name); }

static const char *home_of(const char *name) {
    Dl_info info;
    return dladdr(find(name), &info) ? info.dli_fname : "nowhere";
}

int main(void) {
    static const char *const names[] = {"free",           "calloc",          "realloc",
                                        "aligned_alloc",  "memalign",        "posix_memalign",
                                        "valloc",         "pvalloc",         "malloc_usable_size",
                                        "malloc_trim",    "mallopt",         "mallinfo",
                                        "mallinfo2",      "malloc_stats",    "malloc_info",
                                        "__libc_malloc",  "__libc_free",     "__libc_calloc",
                                        "__libc_realloc", "__libc_memalign", "__libc_valloc",
                                        "__libc_pvalloc", "__libc_mallinfo", "__libc_mallopt"};
    const char *home = home_of("malloc"), *preloaded = getenv("LD_PRELOAD");
    if (preloaded && *preloaded) REQUIRE(strcmp(home, preloaded) == 0);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        check(strcmp(home_of(names[i]), home) == 0, __LINE__, names[i]);
    if (failures) return verdict();

    void *(*allocate)(size_t) = find("__libc_malloc");
    void *(*allocate_zeroed)(size_t, size_t) = find("__libc_calloc");
    void *(*allocate_aligned)(size_t, size_t) = find("__libc_memalign");
    void *(*allocate_at_page)(size_t) = find("__libc_valloc");
    void *(*allocate_pages)(size_t) = find("__libc_pvalloc");
    void *(*resize)(void *, size_t) = find("__libc_realloc");
    void (*release)(void *) = find("__libc_free");
    void *blocks[] = {allocate(100),         allocate_zeroed(10, 10), allocate_aligned(256, 100),
                      allocate_at_page(100), allocate_pages(100),     resize(filled(10), 100)};
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        CHECK(malloc_usable_size(blocks[i]) >= 100);
        release(resized(blocks[i], 5000));
    }
    return verdict();
}
