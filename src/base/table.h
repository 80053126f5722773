/* Intrusive hash tables with chaining. All zeroes is an empty table. The owner supplies the
 * buckets, and the lock. */
#ifndef TARN_BASE_TABLE_H
#define TARN_BASE_TABLE_H

#include "base/compiler.h"

struct table_node {
    struct table_node *next;
    uintptr_t key;
};

struct table {
    struct table_node **buckets;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

static inline struct table_node **table_bucket(const struct table *table, uintptr_t key) {
    return &table->buckets[(key * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (table->capacity - 1)];
}

static inline struct table_node *table_find(const struct table *table, uintptr_t key) {
    struct table_node *node = table->capacity ? *table_bucket(table, key) : NULL;
    while (node && node->key != key) node = node->next;
    return node;
}

/* The table has buckets. */
static inline void table_insert(struct table *table, struct table_node *node) {
    struct table_node **bucket = table_bucket(table, node->key);
    node->next = *bucket;
    *bucket = node;
    table->count++;
}

static inline void table_remove(struct table *table, struct table_node *node) {
    struct table_node **place = table_bucket(table, node->key);
    while (*place != node) place = &(*place)->next;
    *place = node->next;
    table->count--;
}

/* Moves every node to other buckets, which are zeroed. */
static inline void table_rehash(struct table *table, struct table_node **buckets, size_t capacity) {
    struct table old = *table;
    *table = (struct table){.buckets = buckets, .capacity = capacity};
    for (size_t i = 0; i < old.capacity; i++)
        for (struct table_node *node = old.buckets[i], *next; node; node = next) {
            next = node->next;
            table_insert(table, node);
        }
}

#endif
