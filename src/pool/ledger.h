/* The blocks that a multipool has passed on to the general allocator, so that it can free them all
 * at once. It is a hash table in metadata: a header on each block would be within reach of an
 * overflow, and would push a block whose size is a power of two into the next class.
 *
 * The caller serialises these calls. All zeroes is an empty ledger. */
#ifndef TARN_POOL_LEDGER_H
#define TARN_POOL_LEDGER_H

#include "base/table.h"

struct ledger {
    struct table table;
};

/* Fails if there is no memory for the entry. */
bool ledger_add(struct ledger *ledger, void *block, size_t size);

/* Returns the block's size, or 0 if it is not listed. */
size_t ledger_remove(struct ledger *ledger, const void *block);

/* Frees the table, and calls `release` on each block in it. */
void ledger_end(struct ledger *ledger, void (*release)(void *block));

#endif
