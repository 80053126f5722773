/* What is known of each block. Records lie apart from the heap, where no overflow reaches them, in
 * a map with a place for every 64 bytes of address: no two blocks start closer than that. */
#ifndef TARN_DEBUG_RECORD_H
#define TARN_DEBUG_RECORD_H

#include "runtime/watch.h"

enum { RECORD_GRAIN = 64, SHEET_SHIFT = 22, BOOK_SHIFT = 32 };
#define SHEET_RECORDS (((size_t)1 << SHEET_SHIFT) / RECORD_GRAIN)
#define BOOK_SHEETS ((size_t)1 << (BOOK_SHIFT - SHEET_SHIFT))
#define BOOKS ((size_t)1 << (ADDRESS_BITS - BOOK_SHIFT))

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
    uint64_t serial;
    size_t size;
    uint32_t allocated_at, freed_at; /* traces */
    uint32_t owner; /* a trace, with the pool, arena or private heap as its note; or 0 */
    _Atomic uint8_t state;
    uint8_t start;                           /* the block's address within the grain */
    uint8_t alignment_shift : 7, fenced : 1; /* fenced: it has a guard page */
    uint8_t family : 4, end : 4;             /* a watch_end */
};
_Static_assert(sizeof(struct record) <= RECORD_GRAIN / 2, "records take half as much as the heap");

struct book {
    _Atomic(struct record *) sheets[BOOK_SHEETS];
};
extern INTERNAL _Atomic(struct book *) books[BOOKS];
extern INTERNAL struct lock records_lock;

/* The place for a block at any address, or NULL if none was ever near. */
ALWAYS_INLINE struct record *record_place(const void *block) {
    uint64_t address = (uintptr_t)block;
    if (unlikely(address >> BOOK_SHIFT >= BOOKS)) return NULL;
    struct book *book = atomic_load_explicit(&books[address >> BOOK_SHIFT], memory_order_acquire);
    if (unlikely(!book)) return NULL;
    struct record *sheet = atomic_load_explicit(
        &book->sheets[(address >> SHEET_SHIFT) % BOOK_SHEETS], memory_order_acquire);
    return likely(sheet) ? &sheet[address / RECORD_GRAIN % SHEET_RECORDS] : NULL;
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
    bool found = record && record_state(record) == BLOCK_LIVE &&
                 record->start == (uintptr_t)block % RECORD_GRAIN;
    return likely(found) ? record : NULL;
}

/* Visits the live and the quarantined blocks in address order, from `from` on, until `visit`
 * returns true. The caller has stopped the quarantine. */
bool records_each(const void *from, bool (*visit)(char *block, struct record *, void *context),
                  void *context);

#endif
