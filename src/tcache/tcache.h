/* A thread cache: for each bin a stack of pointers to free blocks, and a few large blocks.
 *
 *     full             top
 *     v                v
 *     |    |    |    | newest | ... | oldest | NULL |
 *
 * A block of another shard that shares a cache line with its neighbours would make two threads
 * fight over the line if it were reused here. It waits in a remote-free buffer, which is a stack
 * that is never popped, and goes home in a batch. Other blocks are reused wherever they are freed.
 *
 * The owner works under the cache's asymmetric lock, so any other thread can drain it. The hits do
 * not test that lock. They test gates that they would need anyway, and closing it shuts those. */
#ifndef TARN_TCACHE_TCACHE_H
#define TARN_TCACHE_TCACHE_H

#include "base/table.h"
#include "central/class.h"
#include "sync/asymmetric.h"
#include "tcache/large_cache.h"

/* All zeroes is both empty and full. */
struct stack {
    void *newest; /* a copy of `*top`, so that a block is one load away and not two */
    void **top, **full;
    uint16_t capacity;
    uint16_t misses; /* recent ones */
};

/* A class's remote-free buffer is the stack at CLASS_COUNT above its own. */
_Static_assert(CLASS_COUNT + FIRST_LINE_CLASS <= FIRST_GROUP * GROUPED_CLASSES,
               "no bin has the number of a remote-free buffer");

/* 0 shuts a gate. */
struct gates {
    size_t plain_below; /* sizes that come from their class's common bin */
    size_t sited_below; /* sizes that come from their call site's bin */
    size_t tag;         /* of the shard whose blocks `free` may push */
};

/* What malloc/resize.c remembers of blocks that go back and forth, by a hash of their addresses. */
enum { RESIZE_SLOTS = 16 };
struct resizes {
    uintptr_t turns[RESIZE_SLOTS], spared[RESIZE_SLOTS];
    size_t spared_bytes, waited;
};

/* Caches are never freed, and only the parts that are used become resident. */
struct tcache {
    struct asymmetric_lock lock;
    _Atomic size_t plain_below, sited_below, tag;
    ptrdiff_t countdown; /* see malloc/thread.h */
    unsigned shard;
    _Atomic bool claimed;      /* by whoever is opening, closing or draining it */
    bool nudged, drain_wanted; /* what the owner is told when it opens the cache again */
    unsigned refusals;         /* misses for want of capacity, since the clock last moved */
    uint32_t dice;
    uint16_t last_probed;       /* for giving up capacity */
    _Atomic uint32_t active_at; /* when the owner last read the clock */
    _Atomic size_t capacity;    /* the bytes that the stacks and the large cache would hold */
    _Atomic size_t
        large_slack; /* of the large blocks that its owners took, less those they freed */
    uint64_t has_array[BIN_COUNT / 64];

    struct tcache *older;   /* all caches, for ever */
    struct table_node node; /* by its owner, whose key is 0 while it has none */
    struct tcache *next_vacant;

    struct resizes resizes;
    struct stagger stagger;
    struct large_cache large;
    _Alignas(CACHE_LINE) struct stack stacks[BIN_COUNT];
};

/* It stays closed, so that a thread without a cache needs no test. */
extern INTERNAL struct tcache no_tcache;

/* A free block has this in its second word, and malloc clears it. Nothing depends on the mark but
 * the check for double frees, so a write after free still cannot corrupt the allocator. */
extern INTERNAL uintptr_t mark_key;

typedef uintptr_t __attribute__((may_alias)) block_word;
ALWAYS_INLINE block_word *mark_of(const void *block) { return (block_word *)block + 1; }
ALWAYS_INLINE bool block_is_marked(const void *block) {
    return *mark_of(block) == (mark_key ^ (uintptr_t)block);
}
ALWAYS_INLINE void block_mark(void *block) { *mark_of(block) = mark_key ^ (uintptr_t)block; }

/* The rest is for whoever is inside the cache's lock. */

ALWAYS_INLINE bool stack_is_empty(const struct stack *stack) { return !stack->newest; }
ALWAYS_INLINE bool stack_is_full(const struct stack *stack) { return stack->top == stack->full; }

/* For a stack that has an array. */
ALWAYS_INLINE void stack_set_top(struct stack *stack, void **top) {
    stack->top = top;
    stack->newest = *top;
}

/* An empty stack, in an array of `capacity` + 1 pointers. */
static inline struct stack stack_in(void **array, size_t capacity) {
    array[capacity] = NULL;
    return (struct stack){.top = array + capacity, .full = array, .capacity = (uint16_t)capacity};
}

/* This may also be asked from outside, and is then approximate. */
UNSYNCHRONISED_INLINE size_t stack_depth(const struct stack *stack) {
    size_t room = ((uintptr_t)stack->top - (uintptr_t)stack->full) / sizeof(void *);
    return excess_over(stack->capacity, room);
}

ALWAYS_INLINE void *stack_pop(struct stack *stack) {
    void *block = stack->newest;
    stack_set_top(stack, stack->top + 1);
    *mark_of(block) = 0;
    assume(block);
    return block;
}

/* Marks the block. Fails if the stack is full, or if the block has the mark already. */
ALWAYS_INLINE bool stack_push(struct stack *stack, void *block) {
    void **top = stack->top;
    if (unlikely(stack_is_full(stack)) || unlikely(block_is_marked(block))) return false;
    block_mark(block);
    stack->newest = top[-1] = block;
    stack->top = top - 1;
    return true;
}

/* Forgets the `count` blocks under the `kept` newest, which are all the others. */
static inline void stack_drop(struct stack *stack, size_t kept, size_t count) {
    if (kept) __builtin_memmove(stack->top + count, stack->top, kept * sizeof(void *));
    stack_set_top(stack, stack->top + count);
}

/* Fills an empty stack with the blocks of another, for which it has room. */
static inline void stack_copy(struct stack *to, const struct stack *from) {
    size_t depth = stack_depth(from);
    if (depth)
        stack_set_top(to, __builtin_memcpy(to->top - depth, from->top, depth * sizeof(void *)));
}

/* The stack for a freed block of a span with this label. */
ALWAYS_INLINE size_t tcache_stack_for(const struct tcache *cache, unsigned label) {
    size_t bin = label & TAG_BIN_MASK, size_class = class_of_bin(bin);
    bool stays = tag_shard(label) == cache->shard || classes.size[size_class] % CACHE_LINE == 0;
    return stays ? bin : CLASS_COUNT + size_class;
}

/* For a stack that is empty. Returns a block, or NULL if memory has run out. */
void *tcache_refill(struct tcache *cache, size_t bin);

/* For a stack that is full. */
void tcache_overflow(struct tcache *cache, size_t stack, void *block);

/* Empties and halves what has not missed since the last review. */
void tcache_review(struct tcache *cache);

/* Both return every block. After the second, the stacks and the large cache start small again. */
void tcache_empty(struct tcache *cache);
void tcache_flush(struct tcache *cache);

/* Adds the blocks of each class to `blocks`. This needs no lock, and is then approximate. */
void tcache_count_blocks(const struct tcache *cache, size_t blocks[CLASS_COUNT]);

#endif
