/* A block of the debug heap, inside one of the engine's:
 *
 *     plain:   | padding | guard | block | guard |
 *     fenced:  | padding | guard | block | guard, up to the alignment | OS page without access |
 *
 * A fenced block has no access at all while it is in quarantine. */
#ifndef TARN_CHECK_BLOCK_H
#define TARN_CHECK_BLOCK_H

#include "check/record.h"

enum { GUARD_BYTES = 16, FILL_GUARD = 0xfd, FILL_FRESH = 0xcd, FILL_FREED = 0xdd };

/* Returns a block with its guards and fill, and sets `*record` to its record, in which only the
 * size and the layout are filled in; or returns NULL. The block can grow in place by `spare`. */
char *block_take(size_t size, size_t spare, size_t alignment, bool zeroed, struct record **record);

/* Makes a live block larger where it is, if there is room. */
bool block_grow(char *block, struct record *record, size_t size);

/* Fills or closes a block that enters the quarantine. */
void block_poison(char *block, struct record *record);

/* Marks a block as gone, and returns what must go to general_free once no lock is held, if any. */
void *block_retire(char *block, struct record *record);

/* The first byte of a live or quarantined block that has been overwritten, or NULL. */
const char *block_find_damage(const char *block, const struct record *record);
void block_repair(char *block, const struct record *record);

/* The engine's block around it. */
struct extent {
    char *start;
    size_t size;
};
struct extent block_extent(const char *block, const struct record *record);

#endif
