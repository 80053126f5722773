/* A mixed span holds blocks of any sizes. It is a span of granules of 16 bytes, with a second
 * bitmap that says where each block starts.
 *
 *     granules   | A   A   A | .   . | B | C   C | purged OS page | .   . |
 *     free         0   0   0   1   1   0   0   0   0   0  ...   0   1   1
 *     starts       1   0   0   0   0   1   1   0   1   0  ...   0   0   0
 *
 * A small heap thus needs a few pages and not one for each class. And a sparse span of one class
 * can become a mixed one, which gives its holes to other sizes. The price is that every call takes
 * the heap's lock. A purged page is not used again until its span is released, so no allocation has
 * to pay for one.
 *
 * The caller holds the heap's lock, unless a function says otherwise. */
#ifndef TARN_HEAP_MIXED_H
#define TARN_HEAP_MIXED_H

#include "heap/private.h"

enum { MIXED_MOST_PAGES = 32 }; /* so that a word has a bit for each OS page */

/* What a mixed span keeps where another has its bitmap. */
struct mixed_state {
    uint64_t purged_pages;
    uint64_t longest; /* no hole has more granules */
};

static inline struct mixed_state *mixed_state(struct span *span) {
    return (struct mixed_state *)span->inline_bits;
}

static inline bool span_is_mixed(const struct span *span) {
    return span->capacity && span->free_bits != span->inline_bits;
}

/* The size of the record that holds both bitmaps. */
static inline size_t mixed_bitmaps_size(size_t pages) {
    return 2 * pages * (PAGE_BYTES / BLOCK_ALIGNMENT / 8);
}

static inline uint64_t *mixed_starts(const struct span *span) {
    return span->free_bits + (size_t)span->run.pages * (PAGE_BYTES / BLOCK_ALIGNMENT / 64);
}

static inline size_t mixed_list_for(size_t granules) {
    return min_size(highest_bit(2 * granules + 1), MIXED_LISTS - 1);
}

/* The next block of the hole that is being handed out, or NULL. `size` is that of a class. */
ALWAYS_INLINE void *mixed_take_next(struct tarn_heap *heap, size_t size) {
    struct mixed_spans *mixed = &heap->mixed;
    size_t first = mixed->next, next = first + size / BLOCK_ALIGNMENT;
    if (next > mixed->end) return NULL;
    if (next < mixed->end) set_bit(mixed_starts(mixed->current), next, true);
    mixed->next = next;
    heap->blocks++;
    heap->bytes += size;
    void *block = mixed->current->run.start + first * BLOCK_ALIGNMENT;
    assume(block);
    return block;
}

/* A block from any hole, or NULL. Unless `thorough`, it may overlook a hole that barely fits. */
void *mixed_take(struct tarn_heap *heap, size_t size, size_t alignment, bool thorough);

/* Adds a run, of which `bytes` may be used, as the hole to hand out next. `bitmaps` is zeroed. */
void mixed_add(struct tarn_heap *heap, struct run *run, size_t bytes, uint64_t *bitmaps);

/* Adds a span of one class that is on no list, with its live blocks. */
void mixed_adopt(struct tarn_heap *heap, struct span *span, uint64_t *bitmaps);

/* These two stop the program unless a block that has been handed out starts there. */
size_t mixed_size_of(struct tarn_heap *heap, struct span *span, const void *block);
void mixed_put(struct tarn_heap *heap, struct span *span, void *block, struct list *retired);

/* The first block from granule `*index` on, or NULL. It moves `*index` past the block. Only after
 * mixed_collect. */
void *mixed_next_block(struct span *span, size_t *index, size_t *size);

/* Takes back the hole that is being handed out, and retires the span that was kept while empty. */
void mixed_collect(struct tarn_heap *heap, struct list *retired);

/* Purges and refunds the free OS pages, for which it lets go of the lock. Returns their bytes. The
 * caller holds `reclaim_lock` too. */
size_t mixed_purge(struct tarn_heap *heap, struct list *retired);

void mixed_retire_all(struct tarn_heap *heap, struct list *retired);

#endif
