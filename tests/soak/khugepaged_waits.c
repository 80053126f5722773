/* A trim lasts: once khugepaged has been over the whole process, it has grown by under 4 MiB.
   A control range that khugepaged does refill, twice, shows that a whole pass lay in between. */
#include "../cases/spike.h"

enum { LONGEST_WAIT = 150 };

static void wait_for_refill(char *control, size_t huge, double deadline) {
    size_t page = os_page();
    REQUIRE(madvise(control + page, huge - page, MADV_DONTNEED) == 0);
    for (unsigned char resident = 0; !(resident & 1); sleep(1)) {
        if (seconds() > deadline) skip("khugepaged did not come by");
        REQUIRE(mincore(control + huge - page, page, &resident) == 0);
    }
}

int main(void) {
    static const char size_file[] = "/sys/kernel/mm/transparent_hugepage/hpage_pmd_size";
    if (access(size_file, R_OK)) skip("no transparent huge pages");
    size_t huge = (size_t)number_in(size_file, "");
    char *control =
        mmap(NULL, 2 * huge, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(control != MAP_FAILED);
    control += -(uintptr_t)control % huge;
    REQUIRE(madvise(control, huge, MADV_HUGEPAGE) == 0);
    memset(control, FILL, huge);

    leave_survivors(spike, 64 * KIB, KIB, 512);
    double before = rss_mib();
    malloc_trim(0);
    double trimmed = rss_mib(), start = seconds();
    REQUIRE(trimmed < 32);
    for (int pass = 0; pass < 2 && rss_mib() - trimmed < 4; pass++)
        wait_for_refill(control, huge, start + LONGEST_WAIT);
    double grown = rss_mib() - trimmed;
    printf("%.0f MiB trimmed to %.0f, and %.0f more after %.0f s\n", before, trimmed, grown,
           seconds() - start);
    return grown >= 4;
}
