/* No live block is left out of a core dump: not a survivor among purged memory, nor a block that
   reuses such memory or grows into it. */
#include "case.h"

enum { MOST = 16 * 1024 };
static void *blocks[MOST];
static size_t sizes[MOST];

static void require_all_dumped(void) {
    FILE *maps = fopen("/proc/self/smaps", "r");
    char line[4400], *dash;
    uintptr_t start = 0, end = 0;
    REQUIRE(maps);
    while (fgets(line, sizeof line, maps)) {
        uintptr_t address = strtoul(line, &dash, 16);
        if (*dash == '-') start = address, end = strtoul(dash + 1, NULL, 16);
        if (strncmp(line, "VmFlags:", 8) != 0 || !strstr(line, " dd")) continue;
        for (size_t i = 0; i < MOST; i++) {
            uintptr_t block = (uintptr_t)blocks[i];
            REQUIRE(!block || block + sizes[i] <= start || block >= end);
        }
    }
    REQUIRE(end);
    fclose(maps);
}

static void *by_any_entry_point(size_t turn, size_t size) {
    void *block = turn % 3 == 0   ? malloc(size)
                  : turn % 3 == 1 ? calloc(1, size)
                                  : memalign(4 * KIB, size);
    REQUIRE(block);
    return memset(block, FILL, size);
}

static void reuse_after_trims(size_t size) {
    size_t count = 48 * MIB / size;
    for (size_t round = 0; round < 3; round++) {
        for (size_t i = 0; i < count; i++) {
            sizes[i] = blocks[i] ? 2 * sizes[i] : round == 1 ? size / 3 : size;
            blocks[i] = blocks[i] ? resized(blocks[i], sizes[i]) : by_any_entry_point(i, sizes[i]);
        }
        require_all_dumped();
        for (size_t i = 0; i < count; i++)
            if (i % (count / 4 + 1)) free(blocks[i]), blocks[i] = NULL;
        if (round != 1) malloc_trim(0);
        require_all_dumped();
    }
}

int main(void) {
    const size_t first_sizes[] = {3 * KIB, 40 * KIB, MIB, 5 * MIB};
    CHECK_EACH(reuse_after_trims, first_sizes);
    return verdict();
}
