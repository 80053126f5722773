/* Memory that has gone back to the system is not in a core dump. After 400 MiB are freed but for a
   few blocks and trimmed, under 64 MiB of mappings are writable and not marked to be left out,
   or under 96 MiB if those blocks are many. */
#include "case.h"

static double dumped_mib(void) {
    FILE *maps = fopen("/proc/self/smaps", "r");
    REQUIRE(maps);
    char line[512];
    long size = 0, total = 0;
    while (fgets(line, sizeof line, maps)) {
        if (!strncmp(line, "Size:", 5)) size = strtol(line + 5, NULL, 10);
        if (!strncmp(line, "VmFlags:", 8) && strstr(line, " wr") && !strstr(line, " dd"))
            total += size;
    }
    fclose(maps);
    return (double)total / 1024;
}

static void free_most(size_t size) {
    static void *blocks[1600];
    leave_survivors(blocks, 400 * MIB / size, size, 20);
    malloc_trim(0);
    double dumped = dumped_mib();
    printf("blocks of %zu KiB: %.0f MiB would be dumped\n", size / KIB, dumped);
    REQUIRE(dumped < (size < MIB ? 96 : 64));
}

int main(void) {
    const size_t sizes[] = {256 * KIB, 512 * KIB, MIB, 4 * MIB};
    CHECK_EACH(free_most, sizes);
    return verdict();
}
