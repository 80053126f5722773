/* A store is the spans of one object size. Each is in one of these places:
 *
 *     full       no free block
 *     bin        some free blocks
 *     spare      only free blocks; beyond a few of these, the oldest retire
 *     toured     any of the first two, while a callback is shown the objects
 *
 * On a tour, blocks come and go by their bits alone and no span moves, so the callback may allocate
 * and free. A store in a caller's buffer has spans that the page map does not know, and that stay
 * in the bin when they are empty.
 *
 * The caller serialises these calls for all the stores of one account. */
#ifndef TARN_POOL_STORE_H
#define TARN_POOL_STORE_H

#include "central/bin.h"
#include "runtime/budget.h"

/* A span of objects up to this size ends in at least one unused byte. No streak of frees can then
 * run on into the next span, so the inline path need not look for the end of one. */
#define STREAK_MOST_STRIDE ((size_t)512)

/* The backing memory of a pool, or of all the classes of a multipool. */
struct account {
    struct budget budget;
    size_t peak;
    size_t frugal_below; /* up to this many bytes, it asks for no huge pages */
    struct list retired; /* refunded, and to be released once no lock is held */
};

struct store {
    struct bin bin;
    struct list full, spare, toured;
    struct account *account;
    size_t stride, alignment;
    size_t initial, max_growth, span_most; /* in blocks, as are the next three */
    size_t reserved;                       /* the capacity that is kept even if it is empty */
    _Atomic size_t capacity, taken;
    size_t spare_bytes;
    struct span *lodged; /* in a caller's buffer: an array, with `span_most` blocks in each */
    struct span *cursor; /* on a tour: where to look for a free block first */
    unsigned tours;      /* they nest */
};

static inline size_t account_bytes(const struct account *account) {
    return budget_charged(&account->budget);
}

static inline void account_note_peak(struct account *account, size_t bytes) {
    account->peak = max_size(account->peak, bytes);
}

/* Adds an empty span that has the store as its owner. The caller has charged it to the budget. */
void store_add(struct store *store, struct span *span);

/* Retires spare spans until at most `bytes` of them are left, or only the reserve. The
 * first starts with the oldest, and the second with the newest. */
void store_shed(struct store *store, size_t bytes);
void store_undo_growth(struct store *store, size_t bytes);

/* Takes the next free blocks if at least `least` of them are adjacent, and then up to `most`.
 * Returns how many, with the lowest in `first`. */
size_t store_take_adjacent(struct store *store, size_t least, size_t most, char **first);

/* How many blocks store_take can give. */
static inline size_t store_at_hand(struct store *store) {
    return load_relaxed(&store->bin.free_blocks);
}
void store_take(struct store *store, void **blocks, size_t count);

/* These stop the program on what is not a taken block of this store. */
void store_put(struct store *store, void *const *blocks, size_t count);
void store_put_adjacent(struct store *store, const char *first, size_t count);

/* Stops the program on a pointer of which nothing is known. */
COLD _Noreturn void store_refuse(const void *pointer);

/* Whether a taken block starts at this address, which may be anything. */
bool store_has_taken(const struct store *store, const void *address);

/* Frees every block. */
void store_clear(struct store *store);

/* Purges inside the spans of the bin, and returns the bytes given back. */
size_t store_hollow(struct store *store);

void store_begin_tour(struct store *store);
void store_end_tour(struct store *store);

/* On a tour: takes any free block, or returns NULL; and takes a particular one. */
void *store_take_toured(struct store *store);
void *store_take_at(struct store *store, struct span *span, size_t index);

#endif
