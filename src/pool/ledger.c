#include "pool/ledger.h"

#include "malloc/general.h"
#include "malloc/thread.h"
#include "meta/metadata.h"

#include <string.h>

/* A table of up to this size is not worth shrinking. */
enum { KEPT_BUCKETS = 256 };

struct ledger_entry *ledger_entry_create(void) {
    return metadata_allocate(sizeof(struct ledger_entry), self.shard);
}

void ledger_entry_destroy(struct ledger_entry *entry) { metadata_free(entry, sizeof *entry); }

void ledger_add(struct ledger *ledger, struct ledger_entry *entry, void *block, size_t size) {
    if (!ledger->table.capacity)
        table_rehash(&ledger->table, ledger->own_buckets, LEDGER_OWN_BUCKETS);
    *entry = (struct ledger_entry){.node.key = (uintptr_t)block, .size = size};
    table_insert(&ledger->table, &entry->node);
}

struct ledger_entry *ledger_remove(struct ledger *ledger, const void *block) {
    struct table_node *node = table_find(&ledger->table, (uintptr_t)block);
    if (node) table_remove(&ledger->table, node);
    return (struct ledger_entry *)node;
}

static void free_buckets(struct table table) {
    if (table.capacity > LEDGER_OWN_BUCKETS)
        metadata_free((void *)table.buckets, table.capacity * sizeof(void *));
}

static size_t due_capacity(const struct table *table) {
    if (table->count > table->capacity) return 2 * table->capacity;
    bool sparse = table->count < table->capacity / 8 && table->capacity > KEPT_BUCKETS;
    return sparse ? table->capacity / 2 : 0;
}

/* A table that cannot be resized only gets slower, or stays large. */
static NOINLINE void unlock_and_resize(struct table *table, struct pool_core *core) {
    struct table unused = {.capacity = due_capacity(table)};
    core_unlock(core);
    if (!(unused.buckets = metadata_allocate(unused.capacity * sizeof(void *), self.shard))) return;
    core_lock(core);
    if (due_capacity(table) == unused.capacity) {
        struct table old = *table;
        table_rehash(table, unused.buckets, unused.capacity);
        unused = old;
    }
    core_unlock(core);
    free_buckets(unused);
}

void ledger_unlock(struct ledger *ledger, struct pool_core *core) {
    unlikely(due_capacity(&ledger->table)) ? unlock_and_resize(&ledger->table, core)
                                           : core_unlock(core);
}

void ledger_clear_and_unlock(struct ledger *ledger, struct pool_core *core) {
    struct table table = ledger->table;
    ledger->table = (struct table){0};
    core_unlock(core);
    for (size_t bucket = 0; bucket < table.capacity; bucket++) {
        for (struct table_node *node = table.buckets[bucket], *next; node; node = next) {
            next = node->next;
            if (!ledger_is_loan((void *)node->key)) general_free((void *)node->key);
            ledger_entry_destroy((struct ledger_entry *)node);
        }
    }
    free_buckets(table);
    memset((void *)ledger->own_buckets, 0, sizeof ledger->own_buckets);
}
