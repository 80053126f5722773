#include "heap/reclaim.h"

#include "heap/cache.h"
#include "heap/large.h"
#include "heap/mixed.h"
#include "heap/spans.h"
#include "malloc/thread.h"
#include "meta/metadata.h"

#include <string.h>

void private_collect(struct tarn_heap *heap, struct list *retired) {
    heap_caches_close(heap);
    for (struct heap_cache *cache = heap->all_caches; cache; cache = heap_cache_after(cache))
        for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++)
            heap_spans_spill(heap, size_class, &cache->stacks[size_class], 0, retired);
    private_replace_idle_large(heap, NULL, retired);
    heap_spans_retire_idle(heap, retired);
    mixed_collect(heap, retired);
}

/* The next span that should become mixed. Those with nothing to purge are set aside. */
static struct span *next_to_mix(struct bin *bin, bool all) {
    if (all) return bin_first(bin);
    for (struct span *span; (span = (struct span *)bin->spans[SPANS_OPEN].last);) {
        if (span_purgeable(span, run_bytes(&span->run))) return span;
        bin_move(bin, span, SPANS_PURGED, true);
    }
    return NULL;
}

/* Bitmaps are allocated without the lock, after which another span may be the next. */
static void mix_spans(struct tarn_heap *heap, struct heap_bin *bin, bool all) {
    struct span *span;
    for (size_t left = load_relaxed(&bin->bin.free_blocks);
         left && (span = next_to_mix(&bin->bin, all)); left--) {
        size_t pages = span->run.pages;
        lock_release(&heap->lock);
        uint64_t *bitmaps = metadata_allocate(mixed_bitmaps_size(pages), self.shard);
        lock_acquire(&heap->lock);
        if (!bitmaps) return;
        span = next_to_mix(&bin->bin, all);
        if (span && span->run.pages == pages) {
            if (bin->idle == span) bin->idle = NULL;
            bin_remove(&bin->bin, span);
            mixed_adopt(heap, span, bitmaps);
        } else {
            lock_release(&heap->lock);
            metadata_free(bitmaps, mixed_bitmaps_size(pages));
            lock_acquire(&heap->lock);
        }
    }
}

/* This never ends the heap: a released one has no cached blocks. */
size_t private_reclaim(struct tarn_heap *heap, unsigned flags) {
    struct list retired = {0};
    lock_acquire(&heap->reclaim_lock);
    lock_acquire(&heap->lock);
    private_collect(heap, &retired);
    for (struct heap_bin *bin = heap->all_bins; bin; bin = bin->older)
        mix_spans(heap, bin, flags & RECLAIM_HOLES);
    size_t purged = flags & RECLAIM_PURGE ? mixed_purge(heap, &retired) : 0;
    private_unlock(heap, &retired);
    lock_release(&heap->reclaim_lock);
    return purged;
}

/* The locks are against trims, statistics, and what draws on the heap's budget. */
void private_clear(struct tarn_heap *heap) {
    struct list retired = {0};
    lock_acquire(&heap->reclaim_lock);
    lock_acquire(&heap->lock);
    heap_caches_clear(heap);
    heap_spans_retire_all(heap, &retired);
    mixed_retire_all(heap, &retired);
    private_replace_idle_large(heap, NULL, &retired);
    struct list large = heap->large_blocks;
    for (struct link *link = large.first; link; link = link->next)
        page_mark(run_first((struct run *)link), (struct run *)link, TAG_NONE);
    heap->large_blocks = (struct list){0};
    heap->blocks = heap->bytes = 0;
    memset((void *)heap->asked, 0, sizeof heap->asked);
    private_unlock(heap, &retired);
    lock_release(&heap->reclaim_lock);
    for (struct run *run; (run = list_pop(&large));) budget_release_large(&heap->budget, run);
}
