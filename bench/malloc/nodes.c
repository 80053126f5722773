/* Workloads of small, equal nodes on one thread. */
#include "workloads.h"

typedef struct node {
    struct node *left, *right;
    int value;
} node;

static node *new_node(node *left, node *right, int value) {
    node *n = must(malloc(sizeof *n));
    *n = (node){left, right, value};
    return n;
}

/* Many equal nodes, allocated and then freed in the same order. */
uint64_t batch(void) {
    enum { COUNT = 100000, ROUNDS = 400 };
    static node *nodes[COUNT];
    uint64_t sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < COUNT; i++) nodes[i] = new_node(NULL, NULL, i);
        for (int i = 0; i < COUNT; i++) {
            sum += nodes[i]->value;
            free(nodes[i]);
        }
    }
    return sum;
}

static node *grow_tree(int depth) {
    if (depth == 0) return new_node(NULL, NULL, 1);
    node *left = grow_tree(depth - 1);
    return new_node(left, grow_tree(depth - 1), depth);
}

static uint64_t fell_tree(node *n) {
    uint64_t sum = n->value + (n->left ? fell_tree(n->left) + fell_tree(n->right) : 0);
    free(n);
    return sum;
}

/* Short-lived binary trees of many depths beside one that lives on. */
uint64_t trees(void) {
    node *old = grow_tree(19);
    uint64_t sum = 0;
    for (int depth = 4; depth <= 20; depth += 4)
        for (int i = 0; i < 1 << (21 - depth); i++) sum += fell_tree(grow_tree(depth));
    return sum + fell_tree(old);
}

/* A list is built, walked, and freed in random order: the next list shows how well the
 * allocator restores locality. */
uint64_t shuffle(void) {
    enum { COUNT = 2000000, ROUNDS = 3, WALKS = 2 };
    static node *nodes[COUNT];
    uint64_t state = 1, sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        node *head = NULL;
        for (int i = 0; i < COUNT; i++) {
            size_t other = below(&state, i + 1);
            nodes[i] = nodes[other];
            nodes[other] = head = new_node(head, NULL, i);
        }
        for (int walk = 0; walk < WALKS; walk++)
            for (node *n = head; n; n = n->left) sum += n->value;
        for (int i = 0; i < COUNT; i++) free(nodes[i]);
    }
    return sum;
}
