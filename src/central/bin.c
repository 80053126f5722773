#include "central/bin.h"

#include "page/page.h"

void bin_add(struct bin *bin, struct span *span) {
    span->settled = false;
    list_push_front(&bin->open, &span->run.link);
    add_relaxed(&bin->free_blocks, span->free_count);
    add_relaxed(&bin->blocks, span->capacity);
}

void bin_remove(struct bin *bin, struct span *span) {
    list_remove(span->settled ? &bin->settled : &bin->open, &span->run.link);
    if (span->settled) subtract_relaxed(&bin->settled_blocks, span->free_count);
    subtract_relaxed(&bin->free_blocks, span->free_count);
    subtract_relaxed(&bin->blocks, span->capacity);
}

void bin_reopen(struct bin *bin, struct span *span, size_t free_before) {
    list_remove(&bin->settled, &span->run.link);
    list_push_back(&bin->open, &span->run.link);
    subtract_relaxed(&bin->settled_blocks, free_before);
    span->settled = false;
}

struct span *bin_next(struct bin *bin) {
    struct span *span = (struct span *)(bin->open.first ? bin->open.first : bin->settled.first);
    if (!span) return NULL;
    if (unlikely(span->settled)) bin_reopen(bin, span, span->free_count);
    if (unlikely(span->hollow)) {
        page_refill(&span->run);
        span->hollow = 0;
    }
    return span;
}

void bin_note_taken(struct bin *bin, struct span *span, size_t count) {
    subtract_relaxed(&bin->free_blocks, count);
    if (!span->free_count) list_remove(&bin->open, &span->run.link);
}

size_t bin_take(struct bin *bin, void **blocks, size_t count) {
    size_t total = 0;
    for (struct span *span; total < count && (span = bin_next(bin));) {
        size_t taken = span_take(span, blocks + total, count - total);
        bin_note_taken(bin, span, taken);
        total += taken;
    }
    return total;
}

size_t bin_settle_one(struct bin *bin) {
    struct span *span = (struct span *)bin->open.last;
    size_t purged = span_hollow(span);
    list_remove(&bin->open, &span->run.link);
    (span->hollow ? list_push_back : list_push_front)(&bin->settled, &span->run.link);
    add_relaxed(&bin->settled_blocks, span->free_count);
    span->settled = true;
    return purged;
}
