#include "page/density.h"

#include "os/memory.h"

#define PROBE_PAGES (2 * MIB / PAGE_BYTES)
#define MOST_CREDIT (192 * MIB / PAGE_BYTES)

/* Of a block this long only the start is ever small: a few touches waste little of it. */
#define TRUSTED_PAGES (16 * MIB / PAGE_BYTES)

static size_t credit; /* pages that may still be huge */
static size_t probed; /* small pages handed out since `faults_before` was read */
static size_t faults_before;
static bool found_sparse;

static void judge(void) {
    size_t faults = os_page_faults();
    found_sparse = faults - faults_before < probed / 2 * (PAGE_BYTES / KIB) / (os_page_size / KIB);
    credit = found_sparse ? credit : MOST_CREDIT;
    probed = 0;
}

size_t density_small_pages(size_t pages) {
    if (probed >= (found_sparse ? 8 * PROBE_PAGES : PROBE_PAGES)) judge();
    if (credit >= HUGE_PAGE_PAGES) return 0;
    if (!probed) faults_before = os_page_faults();
    return found_sparse && pages < TRUSTED_PAGES ? pages : min_size(pages, PROBE_PAGES);
}

void density_note_small(size_t pages) { probed += pages; }

void density_note_growth(size_t pages, bool large_block) {
    credit = large_block ? excess_over(credit, pages) : min_size(credit + pages, MOST_CREDIT);
}
