#include "page/density.h"

#include "os/memory.h"

#define PROBE_PAGES (2 * MIB / PAGE_BYTES)
#define LEAST_CREDIT (128 * MIB / PAGE_BYTES)

static size_t credit; /* pages that may still be huge */
static size_t probed; /* pages handed out since `faults_before` was read */
static size_t faults_before;

bool density_favours_huge(size_t resident) {
    if (credit) return true;
    if (!probed) faults_before = os_page_faults();
    if (probed < PROBE_PAGES) return false;

    size_t faults = os_page_faults();
    if (faults - faults_before >= probed / 2 * (PAGE_BYTES / 1024) / (os_page_size / 1024))
        credit = max_size(LEAST_CREDIT, 2 * resident);
    faults_before = faults;
    probed = 0;
    return credit;
}

void density_note_fresh(size_t pages, bool huge) {
    if (credit)
        credit = excess_over(credit, pages);
    else if (!huge)
        probed += pages;
}
