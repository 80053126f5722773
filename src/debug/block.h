/* A block of the debug heap, inside one of the engine's:
 *
 *     plain:   | padding | guard | block | guard, of 16 to 31 bytes |
 *     fenced:  | padding | guard | block | guard, up to the alignment | OS page without access |
 *
 * In quarantine a plain block is filled from guard to guard, and a fenced one has no access. */
#ifndef TARN_DEBUG_BLOCK_H
#define TARN_DEBUG_BLOCK_H

#include "base/bits.h"
#include "debug/record.h"

#include <string.h>

enum { GUARD_BYTES = 16, FILL_GUARD = 0xfd, FILL_FRESH = 0xcd, FILL_FREED = 0xdd };

/* Before the first block. */
void blocks_start(void);

/* Returns a block with its guards and fill, and sets `*record` to its record, in which only the
 * size and the layout are filled in; or returns NULL. The block can grow in place by `spare`. */
char *block_take(size_t size, size_t spare, size_t alignment, bool zeroed, struct record **record);

/* Whether a live block can have another size where it is, and the change itself. */
bool block_has_room(const char *block, const struct record *record, size_t size);
void block_resize(char *block, struct record *record, size_t size);

/* The first byte of a live or quarantined block that has been overwritten, or NULL. */
const char *block_find_damage(const char *block, const struct record *record);
void block_repair(char *block, struct record *record);

/* The block that has closed the page of this address, or NULL. This needs no lock. */
char *block_closed_at(const char *address);

struct extent {
    char *start;
    size_t size;
};

/* The parts of the inline functions below that concern fenced blocks. */
size_t fenced_bytes(size_t size, size_t alignment); /* up to the fence */
struct extent fenced_extent(const char *block, const struct record *record);
void fenced_close(char *block, struct record *record);
bool fenced_open(struct extent extent, unsigned fences);

ALWAYS_INLINE size_t plain_front(size_t alignment) { return max_size(alignment, GUARD_BYTES); }

/* From the start of the front guard to the end of the rear one. */
ALWAYS_INLINE size_t plain_guarded(size_t size) {
    return GUARD_BYTES + align_up(size, GUARD_BYTES) + GUARD_BYTES;
}

ALWAYS_INLINE size_t plain_bytes(size_t size, size_t alignment) {
    return plain_front(alignment) - GUARD_BYTES + max_size(plain_guarded(size), RECORD_GRAIN);
}

/* The engine's block around it. */
ALWAYS_INLINE struct extent block_extent(const char *block, const struct record *record) {
    if (unlikely(record->fenced)) return fenced_extent(block, record);
    size_t alignment = (size_t)1 << record->alignment_shift;
    return (struct extent){(char *)block - plain_front(alignment),
                           plain_bytes(record->size, alignment)};
}

/* Zero if the 16 bytes all have that value. */
ALWAYS_INLINE uint64_t differs_from(const char *bytes, unsigned fill) {
    uint64_t words[2], pattern = fill * (UINT64_MAX / 0xff);
    memcpy(words, bytes, sizeof words);
    return (words[0] ^ pattern) | (words[1] ^ pattern);
}

/* These two are block_find_damage, but quick when there is none. */

ALWAYS_INLINE const char *block_check_live(const char *block, const struct record *record) {
    bool intact =
        !record->fenced && !(differs_from(block - GUARD_BYTES, FILL_GUARD) |
                             differs_from(block + record->size, FILL_GUARD) |
                             differs_from(block + align_up(record->size, GUARD_BYTES), FILL_GUARD));
    return likely(intact) ? NULL : block_find_damage(block, record);
}

ALWAYS_INLINE const char *block_check_freed(const char *block, const struct record *record) {
    const char *start = block - GUARD_BYTES;
    bool intact = !record->fenced && !differs_from(start, FILL_FREED) &&
                  memcmp(start, block, plain_guarded(record->size) - GUARD_BYTES) == 0;
    return likely(intact) ? NULL : block_find_damage(block, record);
}

/* For a block that enters the quarantine. */
ALWAYS_INLINE void block_poison(char *block, struct record *record) {
    if (unlikely(record->fenced))
        fenced_close(block, record);
    else
        memset(block - GUARD_BYTES, FILL_FREED, plain_guarded(record->size));
}

/* Marks a block as gone, and returns what must go to general_free once no lock is held, if any. */
ALWAYS_INLINE void *block_retire(struct record *record, struct extent extent) {
    unsigned fences = record->fences;
    record_set_state(record, BLOCK_GONE);
    return likely(!fences) || fenced_open(extent, fences) ? extent.start : NULL;
}

#endif
