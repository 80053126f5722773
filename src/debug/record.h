/* What is known of each block. Records lie apart from the heap, where no overflow reaches them, in
 * a map with a place for every grain of address: no two blocks start in the same one. A grain is 64
 * bytes, or 4 KiB if every block has pages of its own. */
#ifndef TARN_DEBUG_RECORD_H
#define TARN_DEBUG_RECORD_H

#include "runtime/watch.h"

enum { FINE_SHIFT = 6, COARSE_SHIFT = 12, RECORD_GRAIN = 1 << FINE_SHIFT };
extern INTERNAL unsigned grain_shift; /* constant from the first block on */

/* In grains. */
enum { SHEET_SHIFT = 16, BOOK_SHIFT = sizeof(void *) == 8 ? 30 : 26 };
#define SHEET_RECORDS ((size_t)1 << SHEET_SHIFT)
#define BOOK_SHEETS ((size_t)1 << (BOOK_SHIFT - SHEET_SHIFT))
#define BOOKS ((size_t)1 << (ADDRESS_BITS - FINE_SHIFT - BOOK_SHIFT))

enum block_state {
    BLOCK_NONE,
    BLOCK_LIVE,
    BLOCK_QUARANTINED,
    BLOCK_GONE, /* back with the engine. The record serves until another block starts there */
};

/* Beside BY_MALLOC, BY_NEW, BY_NEW_ARRAY and BY_UNKNOWN: an object of a pool or an arena. */
enum { BY_OWNER = BY_MASK + 1 };

/* A record is filled in before its state becomes live, and changes after that only under a lock of
 * the quarantine. */
struct record {
    uint64_t serial : 48, start : 16; /* the block's address within the grain */
    size_t size;
    uint32_t allocated_at, freed_at; /* traces */
    uint32_t owner; /* a trace, with the pool, arena or private heap as its note; or 0 */
    _Atomic uint8_t state;
    uint8_t alignment_shift : 7, fenced : 1; /* fenced: it ends at a page of its own */
    uint8_t fences;                          /* the ways in which its pages have been closed */
    uint8_t family : 4, end : 4;             /* a watch_end */
};
#define SERIAL_MASK ((UINT64_C(1) << 48) - 1)
_Static_assert(sizeof(struct record) <= RECORD_GRAIN / 2, "records take half as much as the heap");

struct book {
    _Atomic(struct record *) sheets[BOOK_SHEETS];
};
extern INTERNAL _Atomic(struct book *) books[BOOKS];
extern INTERNAL struct lock records_lock;

/* The place for a block at any address, or NULL if none was ever near. */
ALWAYS_INLINE struct record *record_place(const void *block) {
    uint64_t grain = (uintptr_t)block >> grain_shift;
    if (unlikely(grain >> BOOK_SHIFT >= BOOKS)) return NULL;
    struct book *book = atomic_load_explicit(&books[grain >> BOOK_SHIFT], memory_order_acquire);
    if (unlikely(!book)) return NULL;
    struct record *sheet = atomic_load_explicit(&book->sheets[(grain >> SHEET_SHIFT) % BOOK_SHEETS],
                                                memory_order_acquire);
    return likely(sheet) ? &sheet[grain % SHEET_RECORDS] : NULL;
}

ALWAYS_INLINE uint16_t start_in_grain(const void *block) {
    return (uint16_t)((uintptr_t)block & (((uintptr_t)1 << grain_shift) - 1));
}

/* Makes that place, or returns NULL if there is no memory. `dense`: more blocks will be near. */
struct record *record_make_place(const void *block, bool dense);

ALWAYS_INLINE enum block_state record_state(const struct record *record) {
    return atomic_load_explicit(&record->state, memory_order_acquire);
}

ALWAYS_INLINE void record_set_state(struct record *record, enum block_state state) {
    atomic_store_explicit(&record->state, (uint8_t)state, memory_order_release);
}

/* The record of the live block that starts exactly there, or NULL. */
ALWAYS_INLINE struct record *record_of_live(const void *block) {
    struct record *record = record_place(block);
    bool found =
        record && record_state(record) == BLOCK_LIVE && record->start == start_in_grain(block);
    return likely(found) ? record : NULL;
}

/* Visits the live and the quarantined blocks in address order, from `from` on, until `visit`
 * returns true. The caller has stopped the quarantine. */
bool records_each(const void *from, bool (*visit)(char *block, struct record *, void *context),
                  void *context);

/* The last live or quarantined block that starts in the grain of `address` or below, or NULL. This
 * needs no lock. */
char *records_last_from(const void *address);

#endif
