/* After mlockall, moving a huge block leaves all of the heap locked. */
#include "case.h"

int main(void) {
    char *block = filled(40 * MIB), *obstacle = filled(40 * MIB), line[256];
    if (mlockall(MCL_CURRENT | MCL_FUTURE)) skip("mlockall is not allowed");
    block = realloc(block, 100 * MIB);
    if (!block) skip("not enough memory may be locked");

    size_t unlocked = 0;
    FILE *mappings = fopen("/proc/self/smaps", "r");
    while (fgets(line, sizeof line, mappings))
        unlocked += strstr(line, "VmFlags:") && strstr(line, " wr") && !strstr(line, " lo");
    printf("%zu writable mappings are not locked\n", unlocked);
    free(block);
    free(obstacle);
    return unlocked > 0;
}
