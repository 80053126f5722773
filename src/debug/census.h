/* A list of the live blocks, and marks that spread among them along anything that looks like a
 * pointer. The caller holds the quarantine's locks, except to release the list. */
#ifndef TARN_DEBUG_CENSUS_H
#define TARN_DEBUG_CENSUS_H

#include "os/module.h"
#include "os/peek.h"

enum mark {
    MARK_REACHED = 1,    /* the program can get to it */
    MARK_BY_RUNTIME = 2, /* the C or C++ library allocated it */
    MARK_KEPT = 4,       /* and keeps it for itself */
    MARK_SUPPRESSED = 8,
    MARK_INDIRECT = 16, /* another lost block points to it */
    MARK_UNLISTED = 32,
};

struct entry {
    const char *block;
    size_t size;
    uint64_t serial;
    uint32_t trace, owner;
    uint32_t marks, suppression;
    struct entry *next_to_scan;
};

/* `mark` goes to blocks that have all of `required` and none of `excluded`, and with `spreads`
 * on to the blocks that they point to. */
struct rule {
    uint32_t mark, required, excluded, suppression;
    bool spreads;
};

enum { CENSUS_CHUNK = 64 * KIB };
#define ANY_OFFSET SIZE_MAX

struct census {
    size_t count, capacity;
    struct rule rule;
    struct entry *to_scan;
    struct os_peeker peeker;
    bool has_swapped;
    uintptr_t chunk[CENSUS_CHUNK / sizeof(uintptr_t)];
    struct entry entries[]; /* in address order */
};

/* Returns 0 or an error number. */
int census_take(struct census **census);
void census_release(struct census *census);

/* Whether the block has not been freed since. */
bool census_still_live(const struct entry *entry);

/* Applies the rule to a block, or to the block that a word points into at this offset. */
void census_mark(struct census *census, struct entry *entry);
void census_mark_word(struct census *census, uintptr_t word, size_t offset);

/* The same for each word of a range, or of a block. Unreadable parts are skipped. */
void census_scan(struct census *census, struct os_range range, size_t offset);
void census_scan_block(struct census *census, struct entry *entry);

/* Copies the highest words of a range that can hold anything into `chunk`, and shortens the range
 * to what lies below them. Returns how many there are, or 0 at the end. */
size_t census_read_down(struct census *census, struct os_range *range);

/* Scans the blocks that have got a spreading mark, until there are no more. */
void census_spread(struct census *census);

#endif
