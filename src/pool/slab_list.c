#include "pool/slab_list.h"

#include "page/page.h"

#include <string.h>

#define MOST_SPARE_BYTES (2 * MIB)

/* Spare spans */

static void add_spare(struct slab_list *slabs, struct span *span) {
    if (slabs->buffer_spans) {
        bin_add(&slabs->bin, span);
        return;
    }
    list_push_front(&slabs->spare, &span->run.link);
    slabs->spare_bytes += run_bytes(&span->run);
}

static struct span *take_spare(struct slab_list *slabs) {
    struct span *span = list_pop(&slabs->spare);
    if (span) slabs->spare_bytes -= run_bytes(&span->run);
    return span;
}

void slab_list_add(struct slab_list *slabs, struct span *span) {
    add_relaxed(&slabs->capacity, span->capacity);
    add_spare(slabs, span);
}

/* Fails if the reserve needs the span. */
static bool retire(struct slab_list *slabs, struct link *spare) {
    struct span *span = (struct span *)spare;
    if (load_relaxed(&slabs->capacity) - span->capacity < slabs->reserved) return false;
    list_remove(&slabs->spare, spare);
    slabs->spare_bytes -= run_bytes(&span->run);
    subtract_relaxed(&slabs->capacity, span->capacity);
    budget_refund(&slabs->account->budget, run_bytes(&span->run));
    run_mark(&span->run, TAG_NONE);
    list_push_back(&slabs->account->retired, spare);
    return true;
}

void slab_list_shed(struct slab_list *slabs, size_t bytes) {
    while (slabs->spare_bytes > bytes && retire(slabs, slabs->spare.last)) continue;
}

void slab_list_undo_growth(struct slab_list *slabs, size_t bytes) {
    while (slabs->spare_bytes > bytes && retire(slabs, slabs->spare.first)) continue;
}

/* Two spans' worth stays, so that a pool which hovers about one size leaves the engine alone. */
static void shed_surplus(struct slab_list *slabs) {
    size_t span_bytes = min_size(slabs->span_most * slabs->stride, MOST_SPARE_BYTES / 2);
    slab_list_shed(slabs, 2 * align_up(span_bytes, PAGE_BYTES));
}

/* Taking */

static void mark_taken(struct span *span, size_t first, size_t count) {
    span->free_count = (uint16_t)(span->free_count - count);
    for (size_t end = first + count, length; first < end; first += length) {
        uint64_t *word = &span->free_bits[first / 64];
        if (first % 64 == 0 && (length = align_down(end - first, 64))) {
            memset(word, 0, length / 8);
        } else {
            length = min_size(end - first, 64 - first % 64);
            *word &= ~bit_range(first % 64, length);
        }
    }
}

static void note_taken(struct slab_list *slabs, struct span *span, size_t count) {
    add_relaxed(&slabs->taken, count);
    bin_note_taken(&slabs->bin, span, count);
    if (!span->free_count) list_push_back(&slabs->full, &span->run.link);
}

size_t slab_list_take_adjacent(struct slab_list *slabs, size_t least, size_t most, char **first) {
    if (!slab_list_at_hand(slabs) && slabs->spare.first) bin_add(&slabs->bin, take_spare(slabs));
    struct span *span = bin_next(&slabs->bin);
    if (!span) return 0;
    size_t start = 0, count = span->capacity;
    if (span->free_count < count) {
        start = span_find(span, 0, true);
        count = span_find(span, start, false) - start;
    }
    if (count < least) return 0;
    count = min_size(count, most);
    mark_taken(span, start, count);
    note_taken(slabs, span, count);
    *first = span_block(span, start);
    return count;
}

void slab_list_take(struct slab_list *slabs, void **blocks, size_t count) {
    for (size_t taken; count; blocks += taken, count -= taken) {
        struct span *span = bin_next(&slabs->bin);
        taken = span_take(span, blocks, count);
        note_taken(slabs, span, taken);
    }
}

/* Returning */

static struct span *buffer_span_at(const struct slab_list *slabs, const void *address) {
    size_t index = ((uintptr_t)address - (uintptr_t)slabs->buffer_spans->run.start) / slabs->stride;
    return index < load_relaxed(&slabs->capacity) ? &slabs->buffer_spans[index / slabs->span_most]
                                                  : NULL;
}

/* The slab list's span around an address, or NULL. */
ALWAYS_INLINE struct span *span_at(const struct slab_list *slabs, const void *address) {
    if (unlikely(slabs->buffer_spans)) return buffer_span_at(slabs, address);
    struct span *span = (struct span *)page_run_if_tagged(page_of(address), TAG_POOL);
    return likely(span && span->owner == slabs) ? span : NULL;
}

void slab_list_refuse(const void *pointer) {
    message_stop("invalid pointer %p: foreign (not from this pool), a double free or a wrong size",
                 pointer);
}

static COLD _Noreturn void misuse_stray(const struct slab_list *slabs, const void *pointer) {
    struct span *span = (struct span *)page_run_if_tagged(page_of(pointer), TAG_POOL);
    if (!span) slab_list_refuse(pointer);
    if (((struct slab_list *)span->owner)->account == slabs->account)
        message_stop("wrong size: %p has %zu bytes, and was freed as a block of %zu", pointer,
                     (size_t)span->block_size, slabs->stride);
    message_stop("wrong pool: %p belongs to another pool, of %zu-byte objects", pointer,
                 (size_t)span->block_size);
}

ALWAYS_INLINE struct span *home_of(const struct slab_list *slabs, const void *block) {
    struct span *span = span_at(slabs, block);
    if (unlikely(!span)) misuse_stray(slabs, block);
    return span;
}

static NOINLINE void note_empty(struct slab_list *slabs, struct span *span) {
    bin_remove(&slabs->bin, span);
    add_spare(slabs, span);
    shed_surplus(slabs);
}

ALWAYS_INLINE void note_put(struct slab_list *slabs, struct span *span, size_t count) {
    if (unlikely(slabs->iterations)) {
        slabs->cursor = span;
        return;
    }
    if (unlikely(span->free_count == count)) list_remove(&slabs->full, &span->run.link);
    if (unlikely(bin_note_put(&slabs->bin, span, count))) note_empty(slabs, span);
}

enum { GROUP = 8 };

static bool may_be_streak(void *const *blocks, size_t stride) {
    uintptr_t distance = (uintptr_t)blocks[GROUP - 1] - (uintptr_t)blocks[0];
    return distance == (GROUP - 1) * stride || -distance == (GROUP - 1) * stride;
}

void slab_list_put(struct slab_list *slabs, void *const *blocks, size_t count) {
    subtract_relaxed(&slabs->taken, count);
    for (void *const *end = blocks + count; blocks < end;) {
        size_t left = (size_t)(end - blocks);
        if (left >= GROUP && may_be_streak(blocks, slabs->stride)) {
            struct span *span = home_of(slabs, *blocks);
            size_t length = span_put_streak(span, blocks, left);
            note_put(slabs, span, length);
            blocks += length;
            continue;
        }
        for (void *const *stop = blocks + min_size(left, GROUP); blocks < stop; blocks++) {
            struct span *span = home_of(slabs, *blocks);
            span_put(span, *blocks);
            note_put(slabs, span, 1);
        }
    }
}

void slab_list_put_adjacent(struct slab_list *slabs, const char *first, size_t count) {
    subtract_relaxed(&slabs->taken, count);
    for (size_t length; count; count -= length, first += length * slabs->stride) {
        struct span *span = home_of(slabs, first);
        size_t index = span_index(span, first);
        length = min_size(count, span->capacity - index);
        span_put_range(span, index, length);
        note_put(slabs, span, length);
    }
}

/* The slab list as a whole */

bool slab_list_has_taken(const struct slab_list *slabs, const void *address) {
    const struct span *span = span_at(slabs, address);
    if (!span) return false;
    size_t offset = (uintptr_t)address - (uintptr_t)span->run.start, index = offset / slabs->stride;
    return offset % slabs->stride == 0 && index < span->capacity && !span_is_free(span, index);
}

void slab_list_clear(struct slab_list *slabs) {
    slab_list_begin_iteration(slabs);
    for (struct link *link = slabs->iterated.first; link; link = link->next)
        span_free_all((struct span *)link);
    store_relaxed(&slabs->taken, 0);
    slab_list_end_iteration(slabs);
}

size_t slab_list_purge(struct slab_list *slabs) {
    size_t purged = 0;
    while (!slabs->buffer_spans && slabs->bin.spans[SPANS_OPEN].first)
        purged += bin_purge_one(&slabs->bin);
    return purged;
}

/* Iteration */

void slab_list_begin_iteration(struct slab_list *slabs) {
    if (slabs->iterations++) return;
    for (struct link *link; (link = list_pop(&slabs->full));)
        list_push_back(&slabs->iterated, link);
    for (struct link *link; (link = slabs->bin.spans[SPANS_OPEN].first) ||
                            (link = slabs->bin.spans[SPANS_PURGED].first);) {
        bin_remove(&slabs->bin, (struct span *)link);
        list_push_back(&slabs->iterated, link);
    }
    slabs->bin = (struct bin){0};
    slabs->cursor = NULL;
}

/* From the last span to the first, since the bin adds at its front. */
void slab_list_end_iteration(struct slab_list *slabs) {
    if (--slabs->iterations) return;
    for (struct span *span; (span = (struct span *)slabs->iterated.last);) {
        list_remove(&slabs->iterated, &span->run.link);
        if (span->free_count == span->capacity) {
            add_spare(slabs, span);
        } else {
            bin_add(&slabs->bin, span);
            note_taken(slabs, span, 0);
        }
    }
    shed_surplus(slabs);
}

void *slab_list_take_at(struct slab_list *slabs, struct span *span, size_t index) {
    span_refill(span);
    mark_taken(span, index, 1);
    add_relaxed(&slabs->taken, 1);
    return span_block(span, index);
}

void *slab_list_take_iterated(struct slab_list *slabs) {
    struct span *span = slabs->cursor;
    if (!span || !span->free_count) span = (struct span *)slabs->iterated.first;
    while (span && !span->free_count) span = (struct span *)span->run.link.next;
    if (!span) {
        if (!(span = take_spare(slabs))) return NULL;
        list_push_back(&slabs->iterated, &span->run.link);
    }
    slabs->cursor = span;
    return slab_list_take_at(slabs, span, span_find(span, 0, true));
}
