/* Size classes: steps of 16 bytes up to 256, then eight to each doubling up to 32 KiB.
 *
 * Blocks that lie a high power of two apart share sets of the processor's cache, and a program that
 * walks several in step runs ten times as long. So from 512 bytes up, a class that would be a
 * multiple of 256 is a little larger, and from 1 KiB up every class is an odd multiple of 64. That
 * also fits a power of two plus a header. One more class does the same for 64 KiB.
 *
 * Aligned requests have classes of their own, after those. Their spans start on a page, so a
 * block is as aligned as its class's size is. */
#ifndef TARN_CENTRAL_CLASS_H
#define TARN_CENTRAL_CLASS_H

#include "base/tuning.h"
#include "meta/page_map.h"

#define BLOCK_ALIGNMENT ((size_t)16)
#define SMALL_MOST (32 * KIB + CACHE_LINE)
#define LONE_CLASS_SIZE (64 * KIB + CACHE_LINE)

/* Class 0 has no blocks. From FIRST_LINE_CLASS on, no block shares a cache line. */
enum { FIRST_LINE_CLASS = 29, LONE_CLASS = 73, CLASS_COUNT = 97 };

/* A shard has a bin for each class, under the class's number. The first classes have more, one in
 * each further group: see sites.h. */
enum { GROUPED_CLASSES = 64, FIRST_GROUP = 2, GROUPS = 16, BIN_COUNT = GROUPS * GROUPED_CLASSES };
_Static_assert(BIN_COUNT == TAG_BIN_MASK + 1, "a tag has room for the number of a bin");

extern INTERNAL struct classes {
    uint8_t by_size[(SMALL_MOST + COUNTDOWN_SURCHARGE) / BLOCK_ALIGNMENT + 1];
    uint8_t by_aligned_size[2]
                           [SMALL_MOST / (2 * BLOCK_ALIGNMENT) + 1]; /* up to a line, and above */
    uint32_t size[CLASS_COUNT], reciprocal[CLASS_COUNT];
    uint8_t pages[CLASS_COUNT]; /* of a new span */
} classes;

void classes_start(void);

/* The next larger class, or CLASS_COUNT. It is for reports. */
size_t class_after(size_t size_class);

/* A hit needs a size both as an index and for the thread's countdown, so one number serves both. */
ALWAYS_INLINE size_t granules_of(size_t size) {
    return (size + COUNTDOWN_SURCHARGE + BLOCK_ALIGNMENT - 1) / BLOCK_ALIGNMENT;
}

/* `size` is at most SMALL_MOST. */
ALWAYS_INLINE size_t class_of(size_t size) { return classes.by_size[granules_of(size)]; }

/* The class for any request, or 0 if it needs a run of its own. */
ALWAYS_INLINE size_t class_of_aligned(size_t size, size_t alignment) {
    if (unlikely(size > SMALL_MOST)) {
        bool fits = size - (LONE_CLASS_SIZE - 4 * KIB) <= 4 * KIB && alignment <= CACHE_LINE;
        return fits ? LONE_CLASS : 0;
    }
    if (alignment <= BLOCK_ALIGNMENT) return class_of(size);
    if (alignment > PAGE_BYTES) return 0;
    size = align_up(size + !size, alignment);
    if (size > SMALL_MOST) return 0;
    return classes.by_aligned_size[alignment > CACHE_LINE][size / (2 * BLOCK_ALIGNMENT)];
}

ALWAYS_INLINE size_t class_of_bin(size_t bin) {
    return bin < FIRST_GROUP * GROUPED_CLASSES ? bin : bin % GROUPED_CLASSES;
}

/* The class of a tag that names a bin, and 0 for any other. */
ALWAYS_INLINE size_t class_of_tag(unsigned tag) {
    return tag_names_bin(tag) ? class_of_bin(tag & TAG_BIN_MASK) : 0;
}

#endif
