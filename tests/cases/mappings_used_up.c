/* With the kernel's count of mappings used up, unmapping and advising can fail. free still keeps
   errno, calloc gives zeroes or NULL, and the heap recovers when mappings are to be had again. */
#include "case.h"

int main(void) {
    enum { BLOCKS = 48 };
    void *blocks[BLOCKS];
    size_t allowed = (size_t)number_in("/proc/sys/vm/max_map_count", ""), page = os_page();
    if (allowed > 2000000) skip("too many mappings are allowed");
    watchdog(PATIENCE);
    for (int i = 0; i < BLOCKS; i++) blocks[i] = filled((size_t)KIB << i % 15);

    size_t length = (allowed + 2) * page;
    char *stripes = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(stripes != MAP_FAILED);
    for (char *at = stripes; at < stripes + length && mprotect(at, page, PROT_READ) == 0;)
        at += 2 * page;

    for (int i = 0; i < BLOCKS; i += 2) {
        errno = EDOM;
        free(blocks[i]);
        CHECK(errno == EDOM);
    }
    malloc_trim(0);
    for (int i = 0; i < BLOCKS; i += 2) {
        size_t size = (size_t)KIB << i % 15;
        blocks[i] = calloc(1, size);
        CHECK(blocks[i] ? holds_only(blocks[i], 0, size) : errno == ENOMEM);
    }
    REQUIRE(munmap(stripes, length) == 0);
    for (int i = 0; i < BLOCKS; i++) {
        if (i % 2) CHECK(holds_only(blocks[i], FILL, (size_t)KIB << i % 15));
        free(blocks[i]);
    }
    use_sizes_up_to(32 * MIB);
    return verdict();
}
