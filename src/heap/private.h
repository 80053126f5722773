/* A private heap has its own runs, under its own lock. Their pages are tagged TAG_PRIVATE, and
 * their records are spans whose owner is the heap.
 *
 *     cache.h      free blocks that one thread takes and returns without the lock
 *     spans.h      spans of one class, for the sizes that the heap is often asked for
 *     mixed.h      spans of any sizes: all of a small heap, and the holes of a sparse one
 *     large.h      blocks with a run each
 *     reclaim.h    giving back what the heap holds and does not need
 *
 * None of its blocks ever enters a thread's cache, so all that a heap has can be found from the
 * heap. No system call is made under its lock: runs and records are taken before it and released
 * after. */
#ifndef TARN_HEAP_PRIVATE_H
#define TARN_HEAP_PRIVATE_H

#include "central/bin.h"
#include "central/class.h"
#include "malloc/hooks.h"
#include "runtime/budget.h"
#include "runtime/thread_index.h"
#include "runtime/world.h"

#include <tarn/heap.h>

struct heap_bin {
    struct bin bin;
    struct heap_bin *older;
    struct span *idle; /* the one span that may stay while it is empty */
};

enum { MIXED_LISTS = 13 };

struct mixed_spans {
    struct span *current; /* its granules from `next` to `end` are being handed out; or NULL */
    size_t next, end;
    size_t pages, free_granules;
    struct list by_longest_hole[MIXED_LISTS];
};

struct tarn_heap {
    struct owner owner;
    struct watch *watch;                  /* in debug mode, where it has all the blocks */
    _Atomic(struct cache_table *) caches; /* `no_caches` until it has one */

    _Alignas(CACHE_LINE) struct lock lock;
    size_t blocks, bytes; /* that are live or cached */
    unsigned locked_calls;
    _Atomic bool released; /* its last block ends it */
    bool draining;         /* no cache may be opened or added */
    struct span *purging;  /* it stays, even if it falls empty */
    struct heap_cache *all_caches;
    struct heap_bin *all_bins;
    struct mixed_spans mixed;
    struct list full_spans, large_blocks;
    struct run *idle_large; /* the last one freed, tagged TAG_CACHED */
    _Atomic uint16_t
        asked[CLASS_COUNT]; /* the bytes that mixed spans have served while it was rare */
    struct heap_bin *bins[CLASS_COUNT]; /* NULL until the class has a span */

    struct lock reclaim_lock; /* comes before `lock`, and is held across system calls */
    struct budget budget;
    _Atomic size_t users; /* threads whose malloc goes here */
    _Atomic size_t refusals;
};
_Static_assert(sizeof(struct tarn_heap) <= 2 * KIB, "records come in powers of two");

static inline struct watch *private_watch(struct tarn_heap *heap) { return heap->watch; }

/* In a tag, the class is 0 for a large block, whose record has no capacity. */
enum { MIXED_CLASS = CLASS_COUNT };
static inline unsigned private_tag(size_t size_class) { return TAG_PRIVATE + (unsigned)size_class; }
static inline size_t private_class_of_tag(unsigned tag) { return tag - TAG_PRIVATE; }

/* The heap of a live block, or NULL for the process's. */
static inline struct tarn_heap *private_heap_of(const void *block) {
    return tag_is_private(page_tag(page_of(block))) ? span_of(block)->owner : NULL;
}

/* The parent for a pool or an arena that draws on `heap`, which may be NULL. See
 * budget_join_parent. */
static inline struct budget *private_budget(struct tarn_heap *heap) {
    return heap ? &heap->budget : NULL;
}

static inline void *private_refuse(struct tarn_heap *heap) {
    atomic_fetch_add(&heap->refusals, 1);
    return out_of_memory();
}

/* private_allocate without a look in the cache, at the usual alignment. */
void *private_allocate_missed(struct tarn_heap *heap, size_t size);

/* Under the lock: untags a span that is on no list, refunds it, and adds it to `retired`. */
void private_retire(struct tarn_heap *heap, struct span *span, struct list *retired);

/* Releases the lock, and then the retired runs. */
void private_unlock(struct tarn_heap *heap, struct list *retired);

/* The same after a free. If that has left a released heap empty, it deletes the heap. */
void private_unlock_after_free(struct tarn_heap *heap, struct list *retired);

/* Ends a heap that has no runs. Its record stays while anything draws on its budget. */
void private_delete(struct tarn_heap *heap);

/* Checks every invariant. Only in the checked build, while no other thread is using the heap. */
void private_validate(struct tarn_heap *heap);

#endif
