/* A pool of list nodes: allocate, free from a walk, and compact what is left. */
#include <tarn/pool.h>

#include <stdio.h>

struct node {
    struct node *next, *previous;
    size_t key;
};

static void link_in(struct node *node) { node->previous->next = node->next->previous = node; }

static int drop_most(void *object, void *pool) {
    struct node *node = object;
    if (node->key % 100 == 0) return 0;
    node->previous->next = node->next;
    node->next->previous = node->previous;
    tarn_pool_free(pool, node);
    return 0;
}

static bool move_node(void *from, void *to, void *context) {
    (void)context;
    *(struct node *)to = *(struct node *)from;
    link_in(to);
    return true;
}

int main(void) {
    struct node ring = {&ring, &ring, 0};

    tarn_pool *pool = tarn_pool_create(sizeof(struct node), NULL);
    if (!pool) return 1;

    for (size_t key = 0; key < 100000; key++) {
        struct node *node = tarn_pool_alloc(pool);
        if (!node) return 1;
        *node = (struct node){&ring, ring.previous, key};
        link_in(node);
    }

    tarn_pool_each(pool, drop_most, pool);
    size_t returned = tarn_pool_compact(pool, move_node, NULL);

    size_t count = 0;
    for (struct node *node = ring.next; node != &ring; node = node->next) count++;
    printf("%zu nodes in %zu bytes; %zu bytes went back\n", count,
           tarn_pool_get_stats(pool).backing, returned);

    tarn_pool_destroy(pool);
    return count != 1000;
}
