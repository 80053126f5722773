/* After mlockall, a huge block that moves leaves no part of the heap unlocked. */
#include "case.h"

static size_t unlocked_bytes(void) {
    FILE *maps = fopen("/proc/self/smaps", "r");
    size_t size = 0, total = 0;
    REQUIRE(maps);
    for (char line[512]; fgets(line, sizeof line, maps);) {
        if (strncmp(line, "Size:", 5) == 0) size = strtoul(line + 5, NULL, 10) * KIB;
        if (strncmp(line, "VmFlags:", 8) == 0 && strstr(line, " wr") && !strstr(line, " lo"))
            total += size;
    }
    fclose(maps);
    return total;
}

int main(void) {
    void *block = filled(40 * MIB), *pin = filled(40 * MIB);
    if (mlockall(MCL_CURRENT | MCL_FUTURE)) skip("memory cannot be locked");
    block = realloc(block, 60 * MIB); // NOLINT(bugprone-suspicious-realloc-usage)
    if (!block) skip("too little memory can be locked");
    REQUIRE(holds_only(block, FILL, 40 * MIB) && holds_only(pin, FILL, 40 * MIB));
    size_t unlocked = unlocked_bytes();
    printf("%.0f MiB unlocked\n", mib(unlocked));
    return unlocked > 0;
}
