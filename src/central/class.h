/* Size classes: steps of 16 bytes up to 256, then eight to each doubling up to 32 KiB.
 *
 * A size that is a multiple of a power of two falls into a class that is one too. Spans start on a
 * page, so rounding a size up to its alignment is all that an aligned request needs. */
#ifndef TARN_CENTRAL_CLASS_H
#define TARN_CENTRAL_CLASS_H

#include "meta/page_map.h"

#define BLOCK_ALIGNMENT ((size_t)16)
#define SMALL_MOST (32 * KIB)

/* Class 0 has no blocks. Every size has that class until classes_start has run. */
enum { CLASS_COUNT = 73 };
_Static_assert((int)CLASS_COUNT <= (int)TAG_FREE, "a size_class is not mistaken for another tag");

extern INTERNAL struct classes {
    uint8_t by_size[SMALL_MOST + 1]; /* programs use few sizes, and so few of its lines */
    uint32_t size[CLASS_COUNT];
    uint8_t pages[CLASS_COUNT]; /* of a span */
} classes;

void classes_start(void);

/* `size` is at most SMALL_MOST. */
ALWAYS_INLINE size_t class_of(size_t size) { return classes.by_size[size]; }

/* The class for any request, or 0 if it needs a run of its own. */
ALWAYS_INLINE size_t class_of_aligned(size_t size, size_t alignment) {
    if (size > SMALL_MOST || alignment > PAGE_BYTES) return 0;
    return class_of(align_up(max_size(size, 1), alignment));
}

/* The class of a page of malloc's spans, and 0 for any other. */
ALWAYS_INLINE size_t class_of_tag(unsigned tag) {
    return (tag & TAG_CLASS_MASK) < CLASS_COUNT ? tag & TAG_CLASS_MASK : 0;
}

#endif
