/* A slab list is the spans of one object size. Each is in one of these places:
 *
 *     full       no free block
 *     bin        some free blocks
 *     spare      only free blocks; beyond a few of these, the oldest retire
 *     iterated   any of the first two, while a callback is shown the objects
 *
 * In an iteration, blocks come and go by their bits alone and no span moves, so the callback may
 * allocate and free. A slab list in a caller's buffer has spans that the page map does not know,
 * and that stay in the bin when they are empty.
 *
 * The caller serialises these calls for all the slab lists of one account. */
#ifndef TARN_POOL_SLAB_LIST_H
#define TARN_POOL_SLAB_LIST_H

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

struct slab_list {
    struct bin bin;
    struct list full, spare, iterated;
    struct account *account;
    size_t stride, alignment;
    size_t initial, max_growth, span_most; /* in blocks, as are the next three */
    size_t reserved;                       /* the capacity that is kept even if it is empty */
    _Atomic size_t capacity, taken;
    size_t spare_bytes;
    struct span *buffer_spans; /* in a caller's buffer: an array, with `span_most` blocks in each */
    struct span *cursor;       /* in an iteration: where to look for a free block first */
    unsigned iterations;       /* they nest */
};

static inline size_t account_bytes(const struct account *account) {
    return budget_charged(&account->budget);
}

static inline void account_note_peak(struct account *account, size_t bytes) {
    account->peak = max_size(account->peak, bytes);
}

/* Adds an empty span that has the slab list as its owner. The caller has charged it to the budget.
 */
void slab_list_add(struct slab_list *slabs, struct span *span);

/* Retires spare spans until at most `bytes` of them are left, or only the reserve. The
 * first starts with the oldest, and the second with the newest. */
void slab_list_shed(struct slab_list *slabs, size_t bytes);
void slab_list_undo_growth(struct slab_list *slabs, size_t bytes);

/* Takes the next free blocks if at least `least` of them are adjacent, and then up to `most`.
 * Returns how many, with the lowest in `first`. */
size_t slab_list_take_adjacent(struct slab_list *slabs, size_t least, size_t most, char **first);

/* How many blocks slab_list_take can give. */
static inline size_t slab_list_at_hand(struct slab_list *slabs) {
    return load_relaxed(&slabs->bin.free_blocks);
}
void slab_list_take(struct slab_list *slabs, void **blocks, size_t count);

/* These stop the program on what is not a taken block of this slab list. */
void slab_list_put(struct slab_list *slabs, void *const *blocks, size_t count);
void slab_list_put_adjacent(struct slab_list *slabs, const char *first, size_t count);

/* Stops the program on a pointer of which nothing is known. */
COLD _Noreturn void slab_list_refuse(const void *pointer);

/* Whether a taken block starts at this address, which may be anything. */
bool slab_list_has_taken(const struct slab_list *slabs, const void *address);

/* Frees every block. */
void slab_list_clear(struct slab_list *slabs);

/* Purges inside the spans of the bin, and returns the bytes given back. */
size_t slab_list_purge(struct slab_list *slabs);

void slab_list_begin_iteration(struct slab_list *slabs);
void slab_list_end_iteration(struct slab_list *slabs);

/* In an iteration: takes any free block, or returns NULL; and takes a particular one. */
void *slab_list_take_iterated(struct slab_list *slabs);
void *slab_list_take_at(struct slab_list *slabs, struct span *span, size_t index);

#endif
