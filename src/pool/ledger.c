#include "pool/ledger.h"

#include "malloc/thread.h"
#include "meta/metadata.h"

enum { LEAST_BUCKETS = 32 };

struct entry {
    struct table_node node;
    size_t size;
};

static void free_buckets(struct table table) {
    if (table.capacity) metadata_free((void *)table.buckets, table.capacity * sizeof(void *));
}

/* A table that cannot be resized only gets slower, or stays large. */
static void resize(struct table *table, size_t capacity) {
    struct table old = *table;
    void *buckets = metadata_allocate(capacity * sizeof(void *), self.shard);
    if (!buckets) return;
    table_rehash(table, buckets, capacity);
    free_buckets(old);
}

bool ledger_add(struct ledger *ledger, void *block, size_t size) {
    struct table *table = &ledger->table;
    if (table->count >= table->capacity)
        resize(table, max_size(2 * table->capacity, LEAST_BUCKETS));
    struct entry *entry = table->capacity ? metadata_allocate(sizeof *entry, self.shard) : NULL;
    if (!entry) return false;
    *entry = (struct entry){.node.key = (uintptr_t)block, .size = size};
    table_insert(table, &entry->node);
    return true;
}

size_t ledger_remove(struct ledger *ledger, const void *block) {
    struct table *table = &ledger->table;
    struct entry *entry = (struct entry *)table_find(table, (uintptr_t)block);
    if (!entry) return 0;
    size_t size = entry->size;
    table_remove(table, &entry->node);
    metadata_free(entry, sizeof *entry);
    if (table->count < table->capacity / 8 && table->capacity > LEAST_BUCKETS)
        resize(table, table->capacity / 2);
    return size;
}

void ledger_end(struct ledger *ledger, void (*release)(void *block)) {
    for (size_t bucket = 0; bucket < ledger->table.capacity; bucket++) {
        for (struct table_node *node = ledger->table.buckets[bucket], *next; node; node = next) {
            next = node->next;
            release((void *)node->key);
            metadata_free(node, sizeof(struct entry));
        }
    }
    free_buckets(ledger->table);
}
