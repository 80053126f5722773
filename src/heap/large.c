#include "heap/large.h"

#include "central/large.h"
#include "page/page.h"

#define MOST_IDLE_LARGE (256 * KIB)

void private_replace_idle_large(struct tarn_heap *heap, struct run *run, struct list *retired) {
    struct run *idle = heap->idle_large;
    heap->idle_large = run;
    if (run) page_mark(run_first(run), run, TAG_CACHED);
    if (!idle) return;
    page_mark(run_first(idle), idle, TAG_NONE);
    budget_refund(&heap->budget, run_bytes(idle));
    list_push_back(retired, &idle->link);
}

/* The caller of these two holds the lock. */

static void *enlist_large(struct tarn_heap *heap, struct run *run) {
    struct span *record = (struct span *)run;
    record->owner = heap;
    record->capacity = record->free_count = record->purged = 0;
    page_mark(run_first(run), run, TAG_PRIVATE);
    list_push_back(&heap->large_blocks, &run->link);
    heap->bytes += run_bytes(run);
    return run->start;
}

static void delist_large(struct tarn_heap *heap, struct run *run) {
    page_mark(run_first(run), run, TAG_NONE);
    list_remove(&heap->large_blocks, &run->link);
    heap->bytes -= run_bytes(run);
}

static bool fits_well(const struct run *run, size_t size, size_t alignment) {
    return run && size <= run_bytes(run) && pages_for(size) >= run->pages - run->pages / 5 &&
           (uintptr_t)run->start % alignment == 0;
}

void *private_allocate_large(struct tarn_heap *heap, size_t size, size_t alignment, bool zeroed) {
    lock_acquire(&heap->lock);
    struct run *run = heap->idle_large;
    if (!zeroed && fits_well(run, size, alignment)) {
        heap->idle_large = NULL;
    } else {
        lock_release_and_leave(&heap->lock);
        run = budget_take_large(&heap->budget, size, alignment, zeroed);
        if (!run) return NULL;
        lock_acquire(&heap->lock);
    }
    heap->blocks++;
    void *block = enlist_large(heap, run);
    lock_release_and_leave(&heap->lock);
    return block;
}

void private_free_large(struct tarn_heap *heap, struct run *run) {
    struct list retired = {0};
    lock_acquire(&heap->lock);
    delist_large(heap, run);
    heap->blocks--;
    bool kept = !heap->released && run_bytes(run) <= MOST_IDLE_LARGE;
    if (kept)
        private_replace_idle_large(heap, run, &retired);
    else
        budget_refund(&heap->budget, run_bytes(run));
    private_unlock_after_free(heap, &retired);
    if (!kept) page_release(run);
}

/* Meanwhile the block is counted, which keeps a released heap alive, but not listed or tagged. */
void *private_resize_large(struct tarn_heap *heap, struct run *run, size_t size) {
    lock_acquire(&heap->lock);
    delist_large(heap, run);
    lock_release_and_leave(&heap->lock);
    struct run *resized = budget_resize_large(&heap->budget, run, size);
    lock_acquire(&heap->lock);
    void *block = enlist_large(heap, resized ? resized : run);
    lock_release_and_leave(&heap->lock);
    return resized ? block : private_refuse(heap);
}

bool private_resize_in_place(void *block, size_t size) {
    struct large *large = (struct large *)span_of(block);
    struct tarn_heap *heap = large->owner;
    size_t before = run_bytes(&large->run);
    size_t growth = excess_over(align_up(size, PAGE_BYTES), before);
    if (growth && !budget_charge(&heap->budget, growth)) return false;
    lock_acquire(&heap->lock);
    delist_large(heap, &large->run);
    lock_release_and_leave(&heap->lock);
    large->size = before;
    bool done = large_resize_in_place(large, size);
    budget_refund(&heap->budget, before + growth - run_bytes(&large->run));
    lock_acquire(&heap->lock);
    enlist_large(heap, &large->run);
    lock_release_and_leave(&heap->lock);
    return done;
}
