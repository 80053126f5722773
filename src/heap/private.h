/* A private heap has its own spans and large blocks, under its own lock. Their pages are tagged
 * TAG_PRIVATE, and their records are spans whose owner is the heap; that of a large block has no
 * capacity. None of its blocks ever enters a thread's cache, so all that a heap
 * has can be found from the heap. heap/private_front.h keeps the lock out of the common calls. */
#ifndef TARN_HEAP_PRIVATE_H
#define TARN_HEAP_PRIVATE_H

#include "central/bin.h"
#include "central/class.h"
#include "malloc/hooks.h"
#include "runtime/budget.h"
#include "runtime/thread_index.h"
#include "runtime/world.h"

#include <tarn/heap.h>

struct tarn_heap {
    struct owner owner;
    struct watch *watch; /* in debug mode, where it has all the blocks */
    _Atomic(struct front *) fronts[THREAD_INDEX_COUNT];

    _Alignas(CACHE_LINE) struct lock lock;
    size_t blocks, bytes; /* out of the spans, in fronts or live; and the large ones */
    unsigned locked_calls;
    bool released; /* its last block ends it */
    struct front *all_fronts;
    struct list full_spans, large_blocks;
    struct span *idle[CLASS_COUNT]; /* the one span of a class that may stay while it is empty */
    struct run *idle_large;         /* the last one freed, tagged TAG_CACHED */
    uint8_t borrowed[CLASS_COUNT];  /* requests that a larger class has served */
    struct bin bins[CLASS_COUNT];

    struct budget budget;
    _Atomic size_t users; /* threads whose malloc goes here */
    _Atomic size_t refusals;
};
_Static_assert(sizeof(struct tarn_heap) <= 16 * KIB, "records come in powers of two");

static inline struct watch *private_watch(struct tarn_heap *heap) { return heap->watch; }

/* The class is 0 for a large block. */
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

/* Gives back the blocks in fronts and then the empty spans. The caller does not hold the lock. */
void private_reclaim(struct tarn_heap *heap);

/* The same under the lock. The runs go to `empty`, for private_unlock. */
void private_collect(struct tarn_heap *heap, struct list *empty);

/* Gives such runs back to the engine, and empties the list. */
void private_release_runs(struct tarn_heap *heap, struct list *runs);

/* Releases the lock and the runs. If that leaves a released heap empty, it deletes the heap. */
void private_unlock(struct tarn_heap *heap, struct list *empty);

/* Frees every block of a heap that nobody else is using. */
void private_clear(struct tarn_heap *heap);

/* Ends a heap that has no runs. Its record stays while anything draws on its budget. */
void private_delete(struct tarn_heap *heap);

#endif
