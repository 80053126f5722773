/* Keeping call sites apart. A few long-lived blocks among many short-lived ones keep a whole heap
 * resident, but they are seldom allocated by the same code. So a class has several groups, each
 * with its own bin and its own stack in every thread cache, and busy call sites get a group each.
 * Their spans then fall empty whole. Nothing is predicted, and to `free` a group is one more bin.
 *
 * A site is known by its return address and the stack's depth, which together tell callers apart
 * even behind a wrapper or inside an interpreter. Their sum, modulo 4,096, picks a row of a table,
 * with a byte for each class. Address randomisation shifts all sums alike, so it changes no
 * collision, and the table is of one size whatever the program does.
 *
 * A site gets its group when it is the one that misses in the class's common bin, which samples
 * sites by how much they allocate. There is no lock: any byte of the table is a valid choice. */
#ifndef TARN_CENTRAL_SITES_H
#define TARN_CENTRAL_SITES_H

#include "central/class.h"

enum { SITE_SLOTS = 4096, SITE_ROW = 128, SITE_SCALE = 8 };
_Static_assert((int)CLASS_COUNT <= SITE_ROW, "a row has a byte for each class");

/* NULL until the heap is large and has been seen to have several sites. A byte is the distance from
 * the class's common bin to the site's, over SITE_SCALE. */
extern INTERNAL _Atomic(_Atomic uint8_t *) site_table;

/* These two are for the function that the program has called, or for code inlined into it. */
ALWAYS_INLINE size_t site_slot(void) {
    return ((uintptr_t)__builtin_return_address(0) + (uintptr_t)__builtin_dwarf_cfa()) % SITE_SLOTS;
}

ALWAYS_INLINE uintptr_t site_here(void) {
    return (uintptr_t)__builtin_return_address(0) * SITE_SLOTS + site_slot();
}

/* The table exists. */
ALWAYS_INLINE size_t site_bin(size_t size_class, size_t slot) {
    const _Atomic uint8_t *row = load_quickly(_Atomic uint8_t *, &site_table) + slot * SITE_ROW;
    settle_in_register(row);
    return size_class + SITE_SCALE * (size_t)load_quickly(uint8_t, &row[size_class]);
}

/* Says that a site has found its bin's stack empty. Returns the bin to take from, which may be a
 * new one. No lock is held. */
size_t sites_note_miss(unsigned shard, size_t bin, uintptr_t site);

#endif
