/* The blocks that a multipool has passed on to the general allocator, so that it can free them all
 * at once. It is a hash table in metadata: a header on each block would be within reach of an
 * overflow, and would push a block whose size is a power of two into the next class.
 *
 * The table is under the core's lock. Entries and buckets are made and freed outside it. All zeroes
 * is an empty ledger. */
#ifndef TARN_POOL_LEDGER_H
#define TARN_POOL_LEDGER_H

#include "base/table.h"
#include "pool/core.h"

enum { LEDGER_OWN_BUCKETS = 8 };

struct ledger_entry {
    struct table_node node; /* the key is the block */
    size_t size;
};

struct ledger {
    struct table table;
    struct table_node *own_buckets[LEDGER_OWN_BUCKETS]; /* so that listing never fails */
};

/* A listed block lies in the multipool's own spans if it is a loan (loan.h), and ends with them. */
static inline bool ledger_is_loan(const void *block) {
    return page_tag(page_of(block)) == TAG_POOL;
}

/* NULL if there is no memory for it. */
struct ledger_entry *ledger_entry_create(void);
void ledger_entry_destroy(struct ledger_entry *entry);

/* The caller of these three holds the lock. The second returns NULL for a block that is not listed,
 * and the third resizes the table if that is due. */
void ledger_add(struct ledger *ledger, struct ledger_entry *entry, void *block, size_t size);
struct ledger_entry *ledger_remove(struct ledger *ledger, const void *block);
void ledger_unlock(struct ledger *ledger, struct pool_core *core);

/* Frees every block and entry, and unlocks. No other thread is using the multipool. */
void ledger_clear_and_unlock(struct ledger *ledger, struct pool_core *core);

#endif
