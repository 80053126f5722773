#include "pool/slab_list.h"

#include "pool/loan.h"
#include "pool/purged.h"
#include "pool/slice.h"

#include <string.h>

#define MOST_SPARE_BYTES (2 * MIB)

/* Places */

/* `sign` is 1, or SIZE_MAX to subtract. */
ALWAYS_INLINE void count_in_place(struct slab_list *slabs, const struct span *span, size_t sign) {
    if (span->list <= SLABS_EXAMINED)
        slabs->at_hand += sign * span->free_count;
    else if (span->list == SLABS_SPARE)
        slabs->spare_bytes += sign * run_bytes(&span->run);
    else if (span->list == SLABS_PURGED || span->list == SLAB_AWAY)
        slabs->purged_capacity += sign * span->capacity;
}

void slab_list_unlink(struct slab_list *slabs, struct span *span) {
    if (span->list != SLAB_AWAY) list_remove(&slabs->spans[span->list], &span->run.link);
    count_in_place(slabs, span, SIZE_MAX);
}

void slab_list_link(struct slab_list *slabs, struct span *span, enum slab_place place, bool first) {
    span->list = place & 7;
    if (place != SLAB_AWAY)
        (first ? list_push_front : list_push_back)(&slabs->spans[place], &span->run.link);
    count_in_place(slabs, span, 1);
}

ALWAYS_INLINE void move(struct slab_list *slabs, struct span *span, enum slab_place place,
                        bool first) {
    slab_list_unlink(slabs, span);
    slab_list_link(slabs, span, place, first);
}

/* The span is empty, and in no place. */
static void retire(struct slab_list *slabs, struct span *span) {
    subtract_relaxed(&slabs->capacity, span->capacity);
    if (span_is_slice(span)) {
        slice_release(slabs->account->slices, span);
        return;
    }
    budget_refund(&slabs->account->budget, run_bytes(&span->run) - span_purged_bytes(span));
    run_mark(&span->run, TAG_NONE);
    list_push_back(&slabs->account->retired, &span->run.link);
}

void slab_list_settle(struct slab_list *slabs, struct span *span, bool first) {
    if (span->free_count < span->capacity || slabs->buffer_spans) {
        if (span->purged)
            slab_list_link(slabs, span, SLABS_PURGED, span->touched);
        else
            slab_list_link(slabs, span, span->free_count ? SLABS_OPEN : SLABS_FULL, first);
    } else if (span->purged || span_is_slice(span)) {
        retire(slabs, span);
    } else {
        slab_list_link(slabs, span, SLABS_SPARE, true);
    }
}

/* Spare spans */

void slab_list_add(struct slab_list *slabs, struct span *span) {
    add_relaxed(&slabs->capacity, span->capacity);
    bool spare = !slabs->buffer_spans && !span_is_slice(span);
    slab_list_link(slabs, span, spare ? SLABS_SPARE : SLABS_OPEN, true);
}

static void shed_from(struct slab_list *slabs, struct link *const *end, size_t bytes) {
    while (slabs->spare_bytes > bytes) {
        struct span *span = (struct span *)*end;
        if (slab_list_paid_capacity(slabs) - span->capacity < slabs->reserved) return;
        slab_list_unlink(slabs, span);
        retire(slabs, span);
    }
}

void slab_list_shed(struct slab_list *slabs, size_t bytes) {
    shed_from(slabs, &slabs->spans[SLABS_SPARE].last, bytes);
}

void slab_list_undo_growth(struct slab_list *slabs, size_t bytes) {
    shed_from(slabs, &slabs->spans[SLABS_SPARE].first, bytes);
}

/* Two spans' worth stays, so that a pool which hovers about one size leaves the engine alone. None
 * does where others share the limit and could not ask for it. */
static void shed_surplus(struct slab_list *slabs) {
    const struct budget *budget = &slabs->account->budget;
    size_t span_bytes = min_size(slabs->span_most * slabs->stride, MOST_SPARE_BYTES / 2);
    bool needed_by_others = budget->parent && !budget->kind->give_back_to_others;
    slab_list_shed(slabs, needed_by_others ? 0 : 2 * align_up(span_bytes, PAGE_BYTES));
}

/* Taking */

static void *mark_taken(struct slab_list *slabs, struct span *span, size_t first, size_t count) {
    add_relaxed(&slabs->taken, count);
    span->free_count = (uint16_t)(span->free_count - count);
    for (size_t index = first, end = first + count, length; index < end; index += length) {
        uint64_t *word = &span->free_bits[index / 64];
        if (index % 64 == 0 && (length = align_down(end - index, 64))) {
            memset(word, 0, length / 8);
        } else {
            length = min_size(end - index, 64 - index % 64);
            *word &= ~bit_range(index % 64, length);
        }
    }
    return span_block(span, first);
}

/* Some blocks are at hand. */
static struct span *next_open(struct slab_list *slabs) {
    if (unlikely(!slab_list_first(slabs, SLABS_OPEN)))
        move(slabs, slab_list_first(slabs, SLABS_EXAMINED), SLABS_OPEN, true);
    return slab_list_first(slabs, SLABS_OPEN);
}

static void note_taken(struct slab_list *slabs, struct span *span, size_t count) {
    slabs->at_hand -= count;
    if (!span->free_count) move(slabs, span, SLABS_FULL, false);
}

/* Brings some blocks to hand, if that needs no new span. */
static bool open_another(struct slab_list *slabs) {
    struct span *span = slab_list_first(slabs, SLABS_SPARE);
    if (!span && (span = slab_list_first(slabs, SLABS_PURGED)) &&
        !purged_refill_if_roomy(slabs, span))
        return false;
    if (span) {
        slab_list_unlink(slabs, span);
        slab_list_link(slabs, span, span->free_count ? SLABS_OPEN : SLABS_FULL, true);
    } else if (slices_suit(slabs) && (span = slice_take(slabs))) {
        slab_list_add(slabs, span);
    }
    return span;
}

/* A span that has nothing to offer goes last, so that the next search need not pass it. */
static COLD size_t take_from_purged(struct slab_list *slabs, size_t most, char **first) {
    struct span *last = (struct span *)slabs->spans[SLABS_PURGED].last;
    for (struct span *span = slab_list_first(slabs, SLABS_PURGED), *next; span; span = next) {
        next = span == last ? NULL : span_after(span);
        size_t index, count = purged_refill_some(slabs, span, most, &index);
        if (count) *first = mark_taken(slabs, span, index, count);
        if (!span->purged || (!count && !span->touched)) {
            slab_list_unlink(slabs, span);
            slab_list_settle(slabs, span, true);
        }
        if (count) return count;
    }
    return 0;
}

size_t slab_list_take_adjacent(struct slab_list *slabs, size_t least, size_t most, char **first) {
    while (!slabs->at_hand)
        if (!open_another(slabs)) return take_from_purged(slabs, most, first);
    struct span *span = next_open(slabs);
    size_t start = 0, count = span->capacity;
    if (span->free_count < count) {
        start = span_find(span, 0, true);
        count = span_find(span, start, false) - start;
        if (count < least) return 0;
    }
    count = min_size(count, most);
    *first = mark_taken(slabs, span, start, count);
    note_taken(slabs, span, count);
    return count;
}

void slab_list_take(struct slab_list *slabs, void **blocks, size_t count) {
    add_relaxed(&slabs->taken, count);
    for (size_t taken; count; blocks += taken, count -= taken) {
        struct span *span = next_open(slabs);
        taken = span_take(span, blocks, count);
        note_taken(slabs, span, taken);
    }
}

void slab_list_lend(struct slab_list *slabs, struct span *span, size_t first, size_t count) {
    mark_taken(slabs, span, first, count);
    subtract_relaxed(&slabs->taken, count);
    if (span->list <= SLABS_EXAMINED) slabs->at_hand -= count;
}

/* Finding a block's span */

static struct span *buffer_span_at(const struct slab_list *slabs, const void *address) {
    size_t index = ((uintptr_t)address - (uintptr_t)slabs->buffer_spans->run.start) / slabs->stride;
    return index < load_relaxed(&slabs->capacity) ? &slabs->buffer_spans[index / slabs->span_most]
                                                  : NULL;
}

/* The slab list's span around an address, or NULL. */
ALWAYS_INLINE struct span *span_at(const struct slab_list *slabs, const void *address) {
    if (unlikely(slabs->buffer_spans)) return buffer_span_at(slabs, address);
    struct span *span = (struct span *)page_run_if_tagged(page_of(address), TAG_POOL);
    if (likely(!span || span->owner == slabs)) return span;
    if (span->owner != slabs->account->slices) return NULL;
    span = slice_at(span, address);
    return span->owner == slabs ? span : NULL;
}

void slab_list_refuse(const void *pointer) {
    message_stop("invalid pointer %p: foreign (not from this pool) or interior, a double free or a "
                 "wrong size",
                 pointer);
}

static COLD _Noreturn void misuse_stray(const struct slab_list *slabs, const void *pointer) {
    struct span *span = (struct span *)page_run_if_tagged(page_of(pointer), TAG_POOL);
    if (span && slab_list_has_slices(span->owner)) span = slice_at(span, pointer);
    if (!span || !span->owner) slab_list_refuse(pointer);
    if (((struct slab_list *)span->owner)->account == slabs->account)
        message_stop("wrong size: %p has %zu bytes, and was freed as a block of %zu", pointer,
                     (size_t)span->block_size, slabs->stride);
    message_stop("wrong pool: %p belongs to another pool, of %zu-byte objects", pointer,
                 (size_t)span->block_size);
}

void slab_list_check(const struct slab_list *slabs, const void *block) {
    const struct span *span = span_at(slabs, block);
    if (span)
        span_index(span, block);
    else if (!loan_may_be(slabs->account, block, slabs->stride))
        misuse_stray(slabs, block);
}

bool slab_list_has_taken(const struct slab_list *slabs, const void *address) {
    const struct span *span = span_at(slabs, address);
    if (!span) return false;
    size_t offset = (uintptr_t)address - (uintptr_t)span->run.start, index = offset / slabs->stride;
    return offset % slabs->stride == 0 && index < span->capacity && !span_is_free(span, index);
}

/* Returning */

static NOINLINE void note_put_slow(struct slab_list *slabs, struct span *span, size_t count) {
    span->touched = true;
    if (span->list == SLABS_ITERATED) slabs->cursor = span;
    if (span->list >= SLABS_ITERATED) return;
    if (span->list <= SLABS_EXAMINED) slabs->at_hand += count;
    bool empty = span->free_count == span->capacity;
    slab_list_unlink(slabs, span);
    slab_list_settle(slabs, span, empty);
    if (empty) shed_surplus(slabs);
}

ALWAYS_INLINE void note_put(struct slab_list *slabs, struct span *span, size_t count) {
    if (likely(span->list == SLABS_OPEN && span->free_count != span->capacity))
        slabs->at_hand += count;
    else
        note_put_slow(slabs, span, count);
}

enum { GROUP = 8 };

static bool may_be_streak(void *const *blocks, size_t stride) {
    uintptr_t distance = (uintptr_t)blocks[GROUP - 1] - (uintptr_t)blocks[0];
    return distance == (GROUP - 1) * stride || -distance == (GROUP - 1) * stride;
}

/* For a block in none of the slab list's spans. */
static COLD void put_stray(struct slab_list *slabs, const void *block) {
    if (!loan_may_be(slabs->account, block, slabs->stride)) misuse_stray(slabs, block);
    loan_return(slabs->account, block, slabs->stride);
}

void slab_list_put(struct slab_list *slabs, void *const *blocks, size_t count) {
    subtract_relaxed(&slabs->taken, count);
    for (void *const *end = blocks + count; blocks < end;) {
        size_t left = (size_t)(end - blocks);
        struct span *span;
        if (left >= GROUP && may_be_streak(blocks, slabs->stride) &&
            (span = span_at(slabs, *blocks))) {
            size_t length = span_put_streak(span, blocks, left);
            note_put(slabs, span, length);
            blocks += length;
            continue;
        }
        for (void *const *stop = blocks + min_size(left, GROUP); blocks < stop; blocks++) {
            if (likely(span = span_at(slabs, *blocks))) {
                span_put(span, *blocks);
                note_put(slabs, span, 1);
            } else {
                put_stray(slabs, *blocks);
            }
        }
    }
}

void slab_list_put_adjacent(struct slab_list *slabs, const char *first, size_t count) {
    subtract_relaxed(&slabs->taken, count);
    for (size_t length; count; count -= length, first += length * slabs->stride) {
        struct span *span = span_at(slabs, first);
        if (unlikely(!span)) {
            put_stray(slabs, first);
            length = 1;
            continue;
        }
        size_t index = span_index(span, first);
        length = min_size(count, span->capacity - index);
        span_put_range(span, index, length);
        note_put(slabs, span, length);
    }
}

void slab_list_clear(struct slab_list *slabs) {
    if (!load_relaxed(&slabs->taken) && !load_relaxed(&slabs->account->loans)) return;
    slab_list_begin_iteration(slabs);
    for (struct span *span = slab_list_first(slabs, SLABS_ITERATED); span; span = span_after(span))
        span_free_all(span);
    store_relaxed(&slabs->taken, 0);
    slab_list_end_iteration(slabs);
}

/* Iteration */

void slab_list_begin_iteration(struct slab_list *slabs) {
    static const enum slab_place places[] = {SLABS_FULL, SLABS_OPEN, SLABS_EXAMINED, SLABS_PURGED};
    if (slabs->iterations++) return;
    size_t purged_capacity = slabs->purged_capacity;
    for (size_t i = 0; i < COUNT_OF(places); i++)
        for (struct span *span; (span = slab_list_first(slabs, places[i]));)
            move(slabs, span, SLABS_ITERATED, false);
    slabs->purged_capacity = purged_capacity; /* a trim meanwhile must leave the reserve */
    slabs->cursor = NULL;
}

/* From the last span to the first, since each goes first in its place. */
void slab_list_end_iteration(struct slab_list *slabs) {
    if (--slabs->iterations) return;
    slabs->purged_capacity = 0;
    for (struct span *span; (span = (struct span *)slabs->spans[SLABS_ITERATED].last);) {
        slab_list_unlink(slabs, span);
        slab_list_settle(slabs, span, true);
    }
    shed_surplus(slabs);
}

void *slab_list_take_at(struct slab_list *slabs, struct span *span, size_t index) {
    bool paid = !span->purged || purged_refill_blocks(slabs, span, index, 1);
    return paid ? mark_taken(slabs, span, index, 1) : NULL;
}

static void *take_one(struct slab_list *slabs, struct span *span) {
    size_t index = span_find(span, 0, true);
    if (!span->free_count || (span->purged && !purged_refill_some(slabs, span, 1, &index)))
        return NULL;
    slabs->cursor = span;
    return mark_taken(slabs, span, index, 1);
}

void *slab_list_take_iterated(struct slab_list *slabs) {
    void *block = slabs->cursor ? take_one(slabs, slabs->cursor) : NULL;
    struct span *span = slab_list_first(slabs, SLABS_ITERATED);
    for (; span && !block; span = span_after(span))
        if (span->free_count) block = take_one(slabs, span);
    if (block || !(span = slab_list_first(slabs, SLABS_SPARE))) return block;
    move(slabs, span, SLABS_ITERATED, false);
    return take_one(slabs, span);
}
