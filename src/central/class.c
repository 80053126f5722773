#include "central/class.h"

#include "central/span.h"

#include <string.h>

enum { STEPS_IN_DOUBLING = 8, USUAL_PAGES = 4, FEWEST_BLOCKS = 2, MOST_WASTE_DIVISOR = 16 };

struct classes classes;

/* Most classes get the same length, so that an empty span of one serves another. */
static size_t span_pages(size_t size) {
    size_t pages = min_size(USUAL_PAGES, size * SPAN_INLINE_BLOCKS / PAGE_BYTES);
    for (;; pages++) {
        size_t bytes = pages * PAGE_BYTES;
        if (bytes / size >= FEWEST_BLOCKS && bytes % size <= bytes / MOST_WASTE_DIVISOR)
            return pages;
    }
}

void classes_start(void) {
    size_t size = BLOCK_ALIGNMENT, entry = 0;
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++) {
        classes.size[size_class] = (uint32_t)size;
        classes.pages[size_class] = (uint8_t)span_pages(size);
        memset(classes.by_size + entry, (int)size_class, size + 1 - entry);
        entry = size + 1;
        size += max_size(BLOCK_ALIGNMENT, ((size_t)1 << highest_bit(size)) / STEPS_IN_DOUBLING);
    }
}
