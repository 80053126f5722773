#include "central/class.h"

#include "base/tuning.h"
#include "central/span.h"

enum { STEPS_IN_DOUBLING = 8 };

struct classes classes;

static size_t span_pages(size_t size) {
    size_t pages = min_size(USUAL_SPAN, size * SPAN_INLINE_BLOCKS) / PAGE_BYTES;
    for (;; pages++) {
        uint32_t bytes = (uint32_t)(pages * PAGE_BYTES);
        if (bytes >= 2 * size && bytes % (uint32_t)size <= bytes / SPAN_WASTE_DIVISOR) return pages;
    }
}

static void define(size_t size_class, size_t size) {
    classes.size[size_class] = (uint32_t)size;
    classes.reciprocal[size_class] = reciprocal_of(size);
    classes.pages[size_class] = (uint8_t)span_pages(size);
}

static size_t padding_of(size_t size) {
    if (size >= KIB) return CACHE_LINE;
    return size >= 512 && size % 256 == 0 ? BLOCK_ALIGNMENT : 0;
}

/* The first class from `size_class` on that holds `size` at this alignment. */
static size_t first_fit(size_t size_class, size_t size, size_t alignment) {
    while (classes.size[size_class] < size || classes.size[size_class] & (alignment - 1))
        size_class++;
    return size_class;
}

void classes_start(void) {
    size_t size_class = 1, entry = 0;
    for (size_t size = BLOCK_ALIGNMENT; size_class < LONE_CLASS; size_class++) {
        define(size_class, size + padding_of(size));
        size_t end = granules_of(classes.size[size_class]) + 1;
        __builtin_memset(classes.by_size + entry, (int)size_class, end - entry);
        entry = end;
        size += max_size(BLOCK_ALIGNMENT, ((size_t)1 << highest_bit(size)) / STEPS_IN_DOUBLING);
    }
    define(size_class++, LONE_CLASS_SIZE);
    for (size_t size = 512; size_class < CLASS_COUNT; size_class++) {
        define(size_class, size);
        size += max_size(((size_t)1 << highest_bit(size)) / 4, 256);
    }

    /* A size stands for the highest alignment that it could have been rounded up to. */
    size_t aligned_class = LONE_CLASS + 1;
    for (entry = 1; entry < COUNT_OF(classes.by_aligned_size[0]); entry++) {
        size_t size = entry * 2 * BLOCK_ALIGNMENT, alignment = min_size(size & -size, PAGE_BYTES);
        size_t fit = first_fit(class_of(size), size, min_size(alignment, CACHE_LINE));
        classes.by_aligned_size[0][entry] = (uint8_t)fit;
        if (alignment <= CACHE_LINE) continue;
        aligned_class += classes.size[aligned_class] < size;
        if (classes.size[fit] != size) fit = first_fit(aligned_class, size, alignment);
        classes.by_aligned_size[1][entry] = (uint8_t)fit;
    }
}

size_t class_after(size_t size_class) {
    size_t next = CLASS_COUNT;
    for (size_t other = 1; other < CLASS_COUNT; other++)
        if (classes.size[other] > classes.size[size_class] &&
            (next == CLASS_COUNT || classes.size[other] < classes.size[next]))
            next = other;
    return next;
}
