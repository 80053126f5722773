#include "central/bin.h"

void bin_add(struct bin *bin, struct span *span) {
    span->list = SPAN_FULL;
    bin_move(bin, span, SPANS_OPEN, true);
    add_relaxed(&bin->free_blocks, span->free_count);
    add_relaxed(&bin->blocks, span->capacity);
}

void bin_remove(struct bin *bin, struct span *span) {
    bin_move(bin, span, SPAN_AWAY, false);
    subtract_relaxed(&bin->free_blocks, span->free_count);
    subtract_relaxed(&bin->blocks, span->capacity);
}

struct span *bin_next(struct bin *bin) {
    struct span *span = bin_first(bin);
    if (!span) return NULL;
    if (unlikely(span->list != SPANS_OPEN)) bin_move(bin, span, SPANS_OPEN, true);
    if (unlikely(span->purged)) span_refill(span);
    return span;
}

size_t bin_purge_one(struct bin *bin) {
    struct span *span = (struct span *)bin->spans[SPANS_OPEN].last;
    size_t end = run_bytes(&span->run), purged = 0;
    if (span_purgeable(span, end) > span_purged_bytes(span))
        purged = span_note_purged(span, span_purge_gaps(span, end));
    bin_move(bin, span, SPANS_PURGED, !span->purged);
    return purged;
}
