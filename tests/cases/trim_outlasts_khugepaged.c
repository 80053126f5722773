/* khugepaged refills any huge page's worth of an eligible mapping in which one OS page is resident.
   After a trim among sparse survivors, under 8 MiB is open to that. */
#include "spike.h"

/* What khugepaged could add between `start` and `end`. */
static size_t refillable(uintptr_t start, uintptr_t end, size_t huge) {
    static unsigned char resident[8192];
    size_t pages = huge / os_page(), bytes = 0;
    REQUIRE(pages <= sizeof resident);
    for (uintptr_t at = (start + huge - 1) / huge * huge; at + huge <= end; at += huge) {
        size_t absent = 0;
        REQUIRE(mincore((void *)at, huge, resident) == 0);
        for (size_t i = 0; i < pages; i++) absent += !(resident[i] & 1);
        if (absent < pages) bytes += absent * os_page();
    }
    return bytes;
}

int main(void) {
    static const char size_file[] = "/sys/kernel/mm/transparent_hugepage/hpage_pmd_size";
    if (access(size_file, R_OK)) skip("no transparent huge pages");
    size_t huge = (size_t)number_in(size_file, ""), exposed = 0;
    FILE *maps = fopen("/proc/self/smaps", "r");
    REQUIRE(maps);
    leave_survivors(spike, 128 * KIB, KIB, 512);
    malloc_trim(0);
    REQUIRE(rss_mib() < 32);

    /* The flag `hg` counts even where huge pages are off today, as they may be on elsewhere. */
    uintptr_t start = 0, end = 0;
    bool eligible = false;
    for (char line[4096], *rest; fgets(line, sizeof line, maps);) {
        uintptr_t address = strtoul(line, &rest, 16);
        if (*rest == '-') start = address, end = strtoul(rest + 1, NULL, 16);
        if (strstr(line, "THPeligible:") == line) eligible = strchr(line, '1');
        if (strstr(line, "VmFlags:") == line && (eligible || strstr(line, " hg")))
            exposed += refillable(start, end, huge);
    }
    REQUIRE(end);
    printf("%.0f MiB could be refilled\n", mib(exposed));
    return exposed >= 8 * MIB;
}
