/* Memory that has gone back to the system is not in a core dump. After 400 MiB are freed but for a
   few blocks and trimmed, under 64 MiB of mappings are writable and not marked to be left out. */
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

int main(void) {
    static void *blocks[400];
    for (int i = 0; i < 400; i++) blocks[i] = filled(MIB);
    for (int i = 0; i < 400; i++)
        if (i % 20) free(blocks[i]);
    malloc_trim(0);
    double dumped = dumped_mib();
    printf("%.0f MiB would be dumped\n", dumped);
    return dumped >= 64;
}
