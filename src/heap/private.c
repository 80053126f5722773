/* Allocating, freeing and resizing: which part of a private heap serves a call. */
#include "heap/private.h"

#include "heap/cache.h"
#include "heap/large.h"
#include "heap/mixed.h"
#include "heap/reclaim.h"
#include "heap/spans.h"
#include "malloc/general.h"
#include "malloc/thread.h"
#include "meta/metadata.h"
#include "page/page.h"

#include <string.h>

/* A class gets spans of its own once its requests have added up to this. */
#define MOST_RARE_BYTES (12 * KIB)

/* More holes than this are filled before any class gets a new span. It is above what a heap's first
 * blocks leave, or a busy heap would never be done with its mixed spans. */
#define MOST_IDLE_HOLES (64 * MOST_RARE_BYTES)

/* Runs */

void private_retire(struct tarn_heap *heap, struct span *span, struct list *retired) {
    run_mark(&span->run, TAG_NONE);
    budget_refund(&heap->budget, run_bytes(&span->run) - span_purged_bytes(span));
    list_push_back(retired, &span->run.link);
}

static NOINLINE void release_runs(struct list *runs) {
    for (struct link *link = runs->first; link; link = link->next) {
        struct span *span = (struct span *)link;
        if (span_is_mixed(span))
            metadata_free(span->free_bits, mixed_bitmaps_size(span->run.pages));
    }
    spans_release_purged(runs);
    if (runs->first) page_release_all(runs);
}

void private_unlock(struct tarn_heap *heap, struct list *retired) {
    lock_release_and_leave(&heap->lock);
    if (unlikely(retired->first)) release_runs(retired);
}

void private_unlock_after_free(struct tarn_heap *heap, struct list *retired) {
    bool ended = heap->released && !heap->blocks;
    private_unlock(heap, retired);
    if (unlikely(ended)) private_delete(heap);
}

void private_delete(struct tarn_heap *heap) {
    owner_unregister(&heap->owner);
    budget_drop(&heap->budget);
}

/* Small blocks from what the heap holds. The caller holds the lock. */

/* This needs no lock. */
ALWAYS_INLINE bool is_rare(const struct tarn_heap *heap, size_t size_class) {
    return load_relaxed(&heap->asked[size_class]) + classes.size[size_class] <= MOST_RARE_BYTES;
}

static void *note_mixed(struct tarn_heap *heap, size_t size_class, void *block) {
    if (block && is_rare(heap, size_class))
        store_relaxed(&heap->asked[size_class], (uint16_t)(load_relaxed(&heap->asked[size_class]) +
                                                           classes.size[size_class]));
    return block;
}

static void *take_from_bin(struct tarn_heap *heap, size_t size_class) {
    struct heap_cache *cache = heap_cache_open(heap);
    void *block = NULL;
    if (!cache) {
        heap_spans_take(heap, size_class, &block, 1);
        return block;
    }
    struct stack *stack = &cache->stacks[size_class];
    if (stack_is_empty(stack)) {
        size_t count = min_size(((size_t)stack->capacity + 1) / 2,
                                load_relaxed(&heap->bins[size_class]->bin.free_blocks));
        heap_spans_take(heap, size_class, stack->top - count, count);
        stack_set_top(stack, stack->top - count);
    }
    return stack_is_empty(stack) ? NULL : stack_pop(stack);
}

static void *take_held(struct tarn_heap *heap, size_t size_class, size_t alignment, bool thorough) {
    void *block = heap->bins[size_class] ? take_from_bin(heap, size_class) : NULL;
    if (block) return block;
    struct mixed_spans *mixed = &heap->mixed;
    size_t holes = (mixed->free_granules + mixed->end - mixed->next) * BLOCK_ALIGNMENT;
    if (!thorough && !is_rare(heap, size_class) && holes <= MOST_IDLE_HOLES) return NULL;
    size_t size = classes.size[size_class];
    if (alignment <= BLOCK_ALIGNMENT) block = mixed_take_next(heap, size);
    return note_mixed(heap, size_class,
                      block ? block : mixed_take(heap, size, alignment, thorough));
}

/* Small blocks from new spans. No lock is held, since the program's callbacks may run. */

struct plan {
    bool mixed;
    size_t pages;
};

/* Spans start short, so that a small heap stays small. Under a tight limit they stay short, or
 * their unused ends would add up to half of it. The caller holds the lock. */
static struct plan plan_span(struct tarn_heap *heap, size_t size_class) {
    enum { FEWEST_BLOCKS = 4, SPANS_IN_LIMIT = 128, FIRST_MIXED_PAGES = 2 };
    size_t size = classes.size[size_class], limit = budget_tightest(&heap->budget);
    size_t share = limit / SPANS_IN_LIMIT / PAGE_BYTES;
    if (is_rare(heap, size_class) || limit < PAGE_BYTES) {
        size_t pages = clamp_size(heap->mixed.pages, FIRST_MIXED_PAGES, USUAL_SPAN / PAGE_BYTES);
        return (struct plan){true, min_size(pages, max_size(share, pages_for(size)))};
    }
    struct heap_bin *bin = heap->bins[size_class];
    size_t held = bin ? load_relaxed(&bin->bin.blocks) * size : 0;
    size_t most = min_size(max_size(share, pages_for(FEWEST_BLOCKS * size)),
                           min_size(classes.pages[size_class], MIXED_MOST_PAGES));
    return (struct plan){false, clamp_size(pages_for(2 * held), pages_for(size), most)};
}

static void *take_from_new_mixed(struct tarn_heap *heap, size_t size_class, struct run *run) {
    size_t size = classes.size[size_class];
    uint64_t *bitmaps = metadata_allocate(mixed_bitmaps_size(run->pages), self.shard);
    if (!bitmaps) return NULL;
    size_t bytes = clamp_size(budget_tightest(&heap->budget), size, run_bytes(run));
    lock_acquire(&heap->lock);
    mixed_add(heap, run, bytes, bitmaps);
    void *block = note_mixed(heap, size_class, mixed_take_next(heap, size));
    lock_release_and_leave(&heap->lock);
    return block;
}

static void *take_from_new_span(struct tarn_heap *heap, size_t size_class, struct run *run) {
    struct span *span = span_format(run, classes.size[size_class], NULL, heap);
    struct heap_bin *spare = NULL;
    lock_acquire(&heap->lock);
    if (unlikely(!heap->bins[size_class])) {
        lock_release(&heap->lock);
        if (!(spare = metadata_allocate(sizeof *spare, self.shard))) return NULL;
        lock_acquire(&heap->lock);
    }
    if (spare && !heap->bins[size_class]) {
        spare->older = heap->all_bins;
        heap->bins[size_class] = heap->all_bins = spare;
        spare = NULL;
    }
    void *block = NULL;
    run_mark(run, private_tag(size_class));
    bin_add(&heap->bins[size_class]->bin, span);
    heap_spans_take(heap, size_class, &block, 1);
    lock_release_and_leave(&heap->lock);
    if (unlikely(spare)) metadata_free(spare, sizeof *spare);
    return block;
}

/* The plan's pages have been charged. */
static void *grow(struct tarn_heap *heap, size_t size_class, struct plan plan) {
    struct run *run = budget_take_charged(&heap->budget, plan.pages);
    if (!run) return NULL;
    void *block = (plan.mixed ? take_from_new_mixed : take_from_new_span)(heap, size_class, run);
    if (!block) budget_release_large(&heap->budget, run);
    return block;
}

static bool charge(struct tarn_heap *heap, size_t size, struct plan *plan) {
    if (size > budget_tightest(&heap->budget)) return false;
    for (; plan->pages >= pages_for(size); plan->pages--)
        if (budget_charge(&heap->budget, plan->pages * PAGE_BYTES)) return true;
    return false;
}

static void *take_any_held(struct tarn_heap *heap, size_t size_class, size_t alignment) {
    lock_acquire(&heap->lock);
    void *block = take_held(heap, size_class, alignment, true);
    lock_release_and_leave(&heap->lock);
    return block;
}

/* Sets `*full` if it was the heap's limit that stood in the way. */
static void *try_small(struct tarn_heap *heap, size_t size_class, size_t alignment, bool *full) {
    lock_acquire(&heap->lock);
    void *block = take_held(heap, size_class, alignment, false);
    struct plan plan = block ? (struct plan){0} : plan_span(heap, size_class);
    lock_release_and_leave(&heap->lock);
    if (block) return block;
    *full = !charge(heap, classes.size[size_class], &plan);
    if (!*full) block = grow(heap, size_class, plan);
    return block ? block : take_any_held(heap, size_class, alignment);
}

/* Holes are tried before anything is purged, since a purge cuts them up. */
static COLD void *insist(struct tarn_heap *heap, size_t size_class, size_t alignment, bool full) {
    size_t size = classes.size[size_class];
    private_reclaim(heap, RECLAIM_HOLES);
    void *block = full ? try_small(heap, size_class, alignment, &full)
                       : take_any_held(heap, size_class, alignment);
    for (unsigned attempt = 0;
         !block && full &&
         budget_make_room(&heap->budget, align_up(size, PAGE_BYTES), size, attempt);
         attempt++)
        block = try_small(heap, size_class, alignment, &full);
    return block;
}

/* Unless the block is `needed`, the heap's limit is taken as it stands. */
static NOINLINE void *allocate_small(struct tarn_heap *heap, size_t size_class, size_t alignment,
                                     bool needed) {
    bool full = false;
    thread_shard();
    void *block = try_small(heap, size_class, alignment, &full);
    if (!block && needed) block = insist(heap, size_class, alignment, full);
    if (block) *mark_of(block) = 0;
    return block;
}

/* Small or large */

static void *allocate(struct tarn_heap *heap, size_t size, size_t alignment, bool zeroed,
                      bool needed) {
    size_t size_class = size <= SMALL_MOST ? class_of_aligned(size, alignment) : 0;
    if (!size_class) return private_allocate_large(heap, size, alignment, zeroed);
    void *block =
        size_class < LONE_CLASS ? private_try_allocate(heap, classes.size[size_class]) : NULL;
    if (!block) block = allocate_small(heap, size_class, alignment, needed);
    return block && zeroed ? memset(block, 0, size) : block;
}

static NOINLINE void *allocate_slow(struct tarn_heap *heap, size_t size, size_t alignment,
                                    bool zeroed) {
    void *block = allocate(heap, size, alignment, zeroed, true);
    return block ? block : private_refuse(heap);
}

static NOINLINE void *refill(struct tarn_heap *heap, size_t size, size_t size_class) {
    lock_acquire(&heap->lock);
    void *block = heap->bins[size_class] ? take_from_bin(heap, size_class) : NULL;
    lock_release_and_leave(&heap->lock);
    if (!block) return allocate_slow(heap, size, 1, false);
    *mark_of(block) = 0;
    return block;
}

static NOINLINE void *unlock_with(struct tarn_heap *heap, size_t size, void *block) {
    lock_release_and_leave(&heap->lock);
    return block ? block : allocate_slow(heap, size, 1, false);
}

/* A new heap takes this path for every block, so it has only tail calls. */
void *private_allocate_missed(struct tarn_heap *heap, size_t size) {
    if (unlikely(size > SMALL_MOST)) return allocate_slow(heap, size, 1, false);
    size_t size_class = class_of(size), room = classes.size[size_class];
    size_t asked = load_relaxed(&heap->asked[size_class]) + room;
    if (asked > MOST_RARE_BYTES) return refill(heap, size, size_class);
    if (unlikely(!lock_try(&heap->lock))) return allocate_slow(heap, size, 1, false);
    void *block = mixed_take_next(heap, room);
    if (likely(block)) {
        store_relaxed(&heap->asked[size_class], (uint16_t)asked);
        *mark_of(block) = 0;
    }
    return unlock_with(heap, size, block);
}

void *private_allocate(struct tarn_heap *heap, size_t size, size_t alignment, bool zeroed) {
    if (alignment > BLOCK_ALIGNMENT || zeroed) return allocate_slow(heap, size, alignment, zeroed);
    void *block = private_try_allocate(heap, size);
    return likely(block) ? block : private_allocate_missed(heap, size);
}

/* Freeing. A span may become mixed at any time, but the class in a tag that was read before is
 * still that of the block. */

static bool is_large(const void *block, unsigned tag) {
    if (tag == private_tag(0) && block != span_of(block)->run.start) misuse_interior_pointer(block);
    return tag == private_tag(0);
}

/* A block keeps its mark in its span, so that a second free misses the cache and comes here. */
static void free_small(struct tarn_heap *heap, struct span *span, void *block, size_t size_class) {
    struct list retired = {0};
    lock_acquire(&heap->lock);
    struct heap_cache *cache = size_class != MIXED_CLASS ? heap_cache_open(heap) : NULL;
    bool mixed = span_is_mixed(span);
    if (!mixed && span_is_free(span, span_index(span, block))) misuse_double_free(block);
    if ((uintptr_t)block % BLOCK_ALIGNMENT) misuse_interior_pointer(block);
    if (block_is_marked(block)) misuse_double_free(block);
    if (mixed) {
        mixed_put(heap, span, block, &retired);
    } else if (cache) {
        struct stack *stack = &cache->stacks[size_class];
        if (stack_is_full(stack))
            heap_spans_spill(heap, size_class, stack, stack->capacity / 2, &retired);
        stack_push(stack, block);
    } else {
        block_mark(block);
        heap_spans_put(heap, size_class, &block, 1, &retired);
    }
    private_unlock_after_free(heap, &retired);
}

static NOINLINE void free_slow(void *block, unsigned tag) {
    thread_shard();
    struct span *span = span_of(block);
    if (is_large(block, tag))
        private_free_large(span->owner, &span->run);
    else
        free_small(span->owner, span, block, private_class_of_tag(tag));
}

void private_free(void *block, unsigned tag) {
    if (unlikely(!private_try_free(block, tag))) free_slow(block, tag);
}

/* Resizing */

size_t private_usable_size(const void *block) {
    unsigned tag = page_tag(page_of(block));
    size_t size_class = private_class_of_tag(tag);
    struct span *span = span_of(block);
    if (is_large(block, tag)) return run_bytes(&span->run);
    if (size_class != MIXED_CLASS) {
        uint32_t offset = (uint32_t)((const char *)block - span->run.start);
        uint32_t size = classes.size[size_class];
        if (offset % size || offset + size > run_bytes(&span->run)) misuse_interior_pointer(block);
        return size;
    }
    struct tarn_heap *heap = span->owner;
    lock_acquire(&heap->lock);
    size_t size = mixed_size_of(heap, span, block);
    lock_release_and_leave(&heap->lock);
    return size;
}

static void *move(struct tarn_heap *heap, void *block, size_t kept, size_t size, bool needed) {
    int saved = errno;
    void *moved = allocate(heap, size, 1, false, needed);
    errno = saved;
    if (!moved) return NULL;
    memcpy(moved, block, kept);
    private_free(block, page_tag(page_of(block)));
    return moved;
}

/* As general_resize, except that the limit may leave no room to grow into. */
void *private_resize(void *block, size_t size) {
    struct span *span = span_of(block);
    struct tarn_heap *heap = span->owner;
    size_t room = private_usable_size(block), roomy = room + room / 8 + 1;
    bool large = is_large(block, page_tag(page_of(block)));
    if (!large && block_is_marked(block)) misuse_double_free(block);
    void *moved = NULL;
    if (size <= SMALL_MOST && general_is_worth_shrinking(room, size))
        moved = move(heap, block, size, size, false);
    if (moved) return moved;
    if (large) return private_resize_large(heap, &span->run, size);
    if (size <= room) return block;
    if (size < roomy && roomy <= SMALL_MOST) moved = move(heap, block, room, roomy, false);
    if (!moved) moved = move(heap, block, room, size, true);
    return moved ? moved : private_refuse(heap);
}
