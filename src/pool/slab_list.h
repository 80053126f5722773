/* A slab list is the spans of one object size. Each span is in one of the places below.
 *
 * In an iteration, blocks come and go by their bits alone and no span moves, so the callback may
 * allocate and free. A slab list in a caller's buffer has spans that the page map does not know,
 * and that stay open when they are empty.
 *
 * The caller serialises these calls for all the slab lists of one account. None makes a system
 * call. */
#ifndef TARN_POOL_SLAB_LIST_H
#define TARN_POOL_SLAB_LIST_H

#include "central/span.h"
#include "runtime/budget.h"

/* A span of objects up to this size ends in at least one unused byte. No streak of frees can then
 * run on into the next span, so the inline path need not look for the end of one. */
#define STREAK_MOST_STRIDE ((size_t)512)

/* Blocks are taken from the first four, in this order. */
enum slab_place {
    SLABS_OPEN,     /* some blocks are free; in the order in which they stopped being full */
    SLABS_EXAMINED, /* the same, and a purge has found no free page in them */
    SLABS_SPARE,    /* all blocks are free; beyond a few of these, the oldest retire */
    SLABS_PURGED,   /* some pages are purged and refunded: see purged.h */
    SLABS_FULL,
    SLABS_ITERATED, /* all but the spares, while a callback is shown the objects */
    SLAB_LISTS,
    SLAB_AWAY = SLAB_LISTS, /* on no list, while it is purged */
};

/* The backing memory of a pool, or of all the classes of a multipool. */
struct account {
    struct budget budget;
    size_t frugal_below;       /* up to this many bytes, it asks for no huge pages */
    struct list retired;       /* refunded, and to be released once no lock is held */
    struct slab_list *classes; /* an array */
    struct slab_list *slices;  /* a multipool's follows its classes: see slice.h */
    _Atomic size_t loans;      /* see loan.h */
    size_t unlent_size,
        unlent_until; /* no hole had this size, and none is sought below these bytes */
};

struct slab_list {
    struct list spans[SLAB_LISTS];
    struct account *account;
    size_t stride, alignment;
    size_t initial, max_growth, span_most; /* in blocks, as are the next five */
    size_t reserved;                       /* the paid capacity that is kept even if it is empty */
    _Atomic size_t capacity, taken;
    size_t at_hand;         /* free in the open and the examined spans */
    size_t purged_capacity; /* of the spans that are purged or away */
    size_t spare_bytes;
    struct span *buffer_spans; /* in a caller's buffer: an array, with `span_most` blocks in each */
    struct span *cursor;       /* in an iteration: where to look for a free block first */
    unsigned iterations;       /* they nest */
    unsigned lender;           /* see loan.h */
};

static inline size_t account_bytes(const struct account *account) {
    return budget_charged(&account->budget);
}

/* How many more bytes every limit at or above it allows. */
static inline size_t account_room(const struct account *account) {
    size_t room = NO_LIMIT;
    for (const struct budget *budget = &account->budget; budget; budget = budget->parent)
        room = min_size(room, budget_room(budget));
    return room;
}

static inline struct span *slab_list_first(const struct slab_list *slabs, enum slab_place place) {
    return (struct span *)slabs->spans[place].first;
}

static inline struct span *span_after(const struct span *span) {
    return (struct span *)span->run.link.next;
}

/* The blocks that can be used without asking any limit. */
static inline size_t slab_list_paid_capacity(const struct slab_list *slabs) {
    return load_relaxed(&slabs->capacity) - slabs->purged_capacity;
}

/* Takes a span from its place; puts one that has none first or last in a place; and puts it where
 * its blocks and pages say that it belongs, which for an empty one may be to retire it. */
void slab_list_unlink(struct slab_list *slabs, struct span *span);
void slab_list_link(struct slab_list *slabs, struct span *span, enum slab_place place, bool first);
void slab_list_settle(struct slab_list *slabs, struct span *span, bool first);

/* Adds an empty span that has the slab list as its owner, and that the caller has charged. */
void slab_list_add(struct slab_list *slabs, struct span *span);

/* Retires spare spans until at most `bytes` of them are left, or only the reserve. The first starts
 * with the oldest, and the second with the newest. */
void slab_list_shed(struct slab_list *slabs, size_t bytes);
void slab_list_undo_growth(struct slab_list *slabs, size_t bytes);

/* Takes the next free blocks, up to `most`, if they are adjacent: at least `least` of them, or a
 * whole span. Returns how many, with the lowest in `first`. If that is none and none are at hand,
 * the slab list has to grow. */
size_t slab_list_take_adjacent(struct slab_list *slabs, size_t least, size_t most, char **first);

/* `count` is at most `at_hand`. */
void slab_list_take(struct slab_list *slabs, void **blocks, size_t count);

/* Marks free blocks as in use, but does not count them as taken or move their span. */
void slab_list_lend(struct slab_list *slabs, struct span *span, size_t first, size_t count);

/* These stop the program on what is neither a taken block of this slab list nor a loan. */
void slab_list_put(struct slab_list *slabs, void *const *blocks, size_t count);
void slab_list_put_adjacent(struct slab_list *slabs, const char *first, size_t count);

/* Stops the program unless a block of this slab list starts there, or a loan may. A live block
 * needs no lock. */
void slab_list_check(const struct slab_list *slabs, const void *block);

/* Stops the program on a pointer of which nothing is known. */
COLD _Noreturn void slab_list_refuse(const void *pointer);

/* Whether a taken block starts at this address, which may be anything. */
bool slab_list_has_taken(const struct slab_list *slabs, const void *address);

/* Frees every block. */
void slab_list_clear(struct slab_list *slabs);

void slab_list_begin_iteration(struct slab_list *slabs);
void slab_list_end_iteration(struct slab_list *slabs);

/* In an iteration: takes any free block, and a particular one. NULL if there is none, or if a limit
 * refuses its pages. */
void *slab_list_take_iterated(struct slab_list *slabs);
void *slab_list_take_at(struct slab_list *slabs, struct span *span, size_t index);

#endif
