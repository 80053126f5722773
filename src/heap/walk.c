/* tarn_heap_walk. The blocks are listed first, so that the visitor runs with no lock held. */
#include "heap/mixed.h"
#include "heap/reclaim.h"
#include "malloc/thread.h"
#include "meta/metadata.h"
#include "runtime/watch.h"

struct sighting {
    void *block;
    size_t size;
};

static struct sighting *list_blocks(const struct list *spans, struct sighting *next) {
    for (struct link *link = spans->first; link; link = link->next) {
        struct span *span = (struct span *)link;
        if (!span->capacity) *next++ = (struct sighting){span->run.start, run_bytes(&span->run)};
        for (size_t i = 0; (i = span_find(span, i, false)) < span->capacity; i++)
            *next++ = (struct sighting){span_block(span, i), span->block_size};
    }
    return next;
}

static struct sighting *list_all(tarn_heap *heap, struct sighting *next) {
    next = list_blocks(&heap->large_blocks, list_blocks(&heap->full_spans, next));
    for (struct heap_bin *bin = heap->all_bins; bin; bin = bin->older)
        for (size_t list = 0; list < SPAN_LISTS; list++)
            next = list_blocks(&bin->bin.spans[list], next);
    for (size_t list = 0; list < MIXED_LISTS; list++)
        for (struct link *link = heap->mixed.by_longest_hole[list].first; link; link = link->next)
            for (size_t index = 0;
                 (next->block = mixed_next_block((struct span *)link, &index, &next->size));)
                next++;
    return next;
}

int tarn_heap_walk(tarn_heap *heap, int (*visit)(void *block, size_t size, void *context),
                   void *context) {
    if (heap->watch) return watch_each(heap->watch, visit, context);
    struct sighting *list = NULL, *end = NULL;
    size_t room = 0;
    for (;;) {
        struct list retired = {0};
        lock_acquire(&heap->reclaim_lock);
        lock_acquire(&heap->lock);
        private_collect(heap, &retired);
        size_t count = heap->blocks;
        if (count < room) end = list_all(heap, list);
        private_unlock(heap, &retired);
        lock_release(&heap->reclaim_lock);
        if (end) break;
        if (list) metadata_free(list, room * sizeof *list);
        room = count + count / 8 + 64; /* other threads may allocate meanwhile */
        if (!(list = metadata_allocate(room * sizeof *list, self.shard)))
            return fail_status(ENOMEM);
    }
    int result = 0;
    for (struct sighting *next = list; next < end && !result; next++)
        result = visit(next->block, next->size, context);
    metadata_free(list, room * sizeof *list);
    return result;
}
