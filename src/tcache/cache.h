/* A thread's cache: for each class, a stack of pointers to free blocks. It grows downwards, and
 * has a null at its bottom, so that popping needs no count.
 *
 *     limit            top
 *     v                v
 *     |    |    |    | newest | ... | oldest | NULL |
 *
 * A block of another shard that shares a cache line with its neighbours would make two threads
 * fight over the line if it were reused here. It waits in an outbox, which is a stack that is never
 * popped, and goes home in a batch. Other blocks are reused wherever they are freed.
 *
 * Only the owner changes a cache. */
#ifndef TARN_TCACHE_CACHE_H
#define TARN_TCACHE_CACHE_H

#include "central/class.h"
#include "central/run_lists.h"
#include "os/message.h"
#include "sync/lock.h"

/* A class has the stack of its number, and the lower ones an outbox at CLASS_COUNT above that. */
enum { OUTBOX_CLASSES = 24, STACK_COUNT = CLASS_COUNT + OUTBOX_CLASSES };

/* Stacks are spread over parallel arrays, which an index reaches without arithmetic. */
struct cache {
    struct link link;
    size_t shard_tag;          /* its shard, as in a page's tag */
    void *newest[STACK_COUNT]; /* a copy of `*top`, which takes a load off the way to the result */
    void **top[STACK_COUNT], **limit[STACK_COUNT];
    struct stack_use {
        uint8_t order;      /* it has room for 2^order - 1 blocks */
        uint8_t last_depth; /* the low bits of how many it held at the last review */
        uint16_t misses;    /* recent ones */
    } use[STACK_COUNT];
    size_t next_victim;
    size_t ration; /* what the stacks and the shelf would hold if full, less the shelf's loan */

    struct shelf {              /* see shelf.h */
        size_t room, loan;      /* pages, and how many of those are borrowed */
        size_t spills, regrets; /* blocks that it let go, and that it missed after that */
        bool used;              /* since the last review */
        struct run_lists runs;
    } shelf;
};

/* Every stack of this cache is both empty and full, so that a thread without one needs no test. */
extern INTERNAL const struct cache empty_cache;

static inline unsigned cache_shard(const struct cache *cache) {
    return (unsigned)cache->shard_tag >> TAG_SHARD_SHIFT;
}

/* A block, or NULL if the stack is empty. */
ALWAYS_INLINE void *cache_pop(struct cache *cache, size_t size_class) {
    void *block = cache->newest[size_class];
    if (unlikely(!block)) return NULL;
    settle_in_register(block);
    assume(block);
    cache->newest[size_class] = *++cache->top[size_class];
    return block;
}

/* Fails if the stack is full, or if the block is the one just pushed. */
ALWAYS_INLINE bool cache_push(struct cache *cache, size_t stack, void *block) {
    void **top = cache->top[stack];
    if (unlikely(top == cache->limit[stack])) return false;
    if (unlikely(block == cache->newest[stack])) return false;
    top--;
    settle_in_register(top);
    cache->top[stack] = top;
    *top = cache->newest[stack] = block;
    return true;
}

/* The stack for a freed block of this tag and class. */
ALWAYS_INLINE size_t cache_stack_for(const struct cache *cache, unsigned tag, size_t size_class) {
    bool stays =
        (tag ^ cache->shard_tag) == size_class || classes.size[size_class] % CACHE_LINE == 0;
    return stays ? size_class : CLASS_COUNT + size_class;
}

/* NULL if there is no memory for it. */
struct cache *cache_create(unsigned shard);
void cache_destroy(struct cache *cache);

/* For when cache_pop has failed. Returns NULL if memory has run out. */
void *cache_refill(struct cache *cache, size_t size_class);

/* For when cache_push has failed. */
void cache_overflow(struct cache *cache, size_t stack, void *block);

/* Returns every block. The stacks and the shelf start small again. */
void cache_flush(struct cache *cache);

/* Shrinks what has been idle since the last review, `ticks` ago. */
void cache_review(struct cache *cache, unsigned ticks);

/* Adds the blocks of each class in all caches and relays to `blocks`. Running threads make it
 * approximate. The caller holds caches_lock. */
void caches_count_blocks(size_t blocks[CLASS_COUNT]);

/* The pages on all shelves, likewise. */
size_t caches_count_shelved(void);

/* In the child of a fork: abandons all other caches, which may be in the middle of a change. */
void caches_keep_only(struct cache *cache);

extern INTERNAL struct lock caches_lock;

#endif
