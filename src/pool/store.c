#include "pool/store.h"

#include "page/page.h"

#include <string.h>

#define MOST_SPARE_BYTES (2 * MIB)

/* Spare spans */

static void add_spare(struct store *store, struct span *span) {
    if (store->lodged) {
        bin_add(&store->bin, span);
        return;
    }
    list_push_front(&store->spare, &span->run.link);
    store->spare_bytes += run_bytes(&span->run);
}

static struct span *take_spare(struct store *store) {
    struct span *span = list_pop(&store->spare);
    if (span) store->spare_bytes -= run_bytes(&span->run);
    return span;
}

void store_add(struct store *store, struct span *span) {
    add_relaxed(&store->capacity, span->capacity);
    add_spare(store, span);
}

/* Fails if the reserve needs the span. */
static bool retire(struct store *store, struct link *spare) {
    struct span *span = (struct span *)spare;
    if (load_relaxed(&store->capacity) - span->capacity < store->reserved) return false;
    list_remove(&store->spare, spare);
    store->spare_bytes -= run_bytes(&span->run);
    subtract_relaxed(&store->capacity, span->capacity);
    budget_refund(&store->account->budget, run_bytes(&span->run));
    run_mark(&span->run, TAG_NONE);
    list_push_back(&store->account->retired, spare);
    return true;
}

void store_shed(struct store *store, size_t bytes) {
    while (store->spare_bytes > bytes && retire(store, store->spare.last)) continue;
}

void store_undo_growth(struct store *store, size_t bytes) {
    while (store->spare_bytes > bytes && retire(store, store->spare.first)) continue;
}

/* Two spans' worth stays, so that a pool which hovers about one size leaves the engine alone. */
static void shed_surplus(struct store *store) {
    size_t span_bytes = min_size(store->span_most * store->stride, MOST_SPARE_BYTES / 2);
    store_shed(store, 2 * align_up(span_bytes, PAGE_BYTES));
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

static void note_taken(struct store *store, struct span *span, size_t count) {
    add_relaxed(&store->taken, count);
    bin_note_taken(&store->bin, span, count);
    if (!span->free_count) list_push_back(&store->full, &span->run.link);
}

size_t store_take_adjacent(struct store *store, size_t least, size_t most, char **first) {
    if (!store_at_hand(store) && store->spare.first) bin_add(&store->bin, take_spare(store));
    struct span *span = bin_next(&store->bin);
    if (!span) return 0;
    size_t start = 0, count = span->capacity;
    if (span->free_count < count) {
        start = span_find(span, 0, true);
        count = span_find(span, start, false) - start;
    }
    if (count < least) return 0;
    count = min_size(count, most);
    mark_taken(span, start, count);
    note_taken(store, span, count);
    *first = span_block(span, start);
    return count;
}

void store_take(struct store *store, void **blocks, size_t count) {
    for (size_t taken; count; blocks += taken, count -= taken) {
        struct span *span = bin_next(&store->bin);
        taken = span_take(span, blocks, count);
        note_taken(store, span, taken);
    }
}

/* Returning */

static struct span *lodged_span_at(const struct store *store, const void *address) {
    size_t index = ((uintptr_t)address - (uintptr_t)store->lodged->run.start) / store->stride;
    return index < load_relaxed(&store->capacity) ? &store->lodged[index / store->span_most] : NULL;
}

/* The store's span around an address, or NULL. */
ALWAYS_INLINE struct span *span_at(const struct store *store, const void *address) {
    if (unlikely(store->lodged)) return lodged_span_at(store, address);
    struct span *span = (struct span *)page_run_if_tagged(page_of(address), TAG_POOL);
    return likely(span && span->owner == store) ? span : NULL;
}

void store_refuse(const void *pointer) {
    message_stop("invalid pointer %p: foreign (not from this pool), a double free or a wrong size",
                 pointer);
}

static COLD _Noreturn void misuse_stray(const struct store *store, const void *pointer) {
    struct span *span = (struct span *)page_run_if_tagged(page_of(pointer), TAG_POOL);
    if (!span) store_refuse(pointer);
    if (((struct store *)span->owner)->account == store->account)
        message_stop("wrong size: %p has %zu bytes, and was freed as a block of %zu", pointer,
                     (size_t)span->block_size, store->stride);
    message_stop("wrong pool: %p belongs to another pool, of %zu-byte objects", pointer,
                 (size_t)span->block_size);
}

ALWAYS_INLINE struct span *home_of(const struct store *store, const void *block) {
    struct span *span = span_at(store, block);
    if (unlikely(!span)) misuse_stray(store, block);
    return span;
}

static NOINLINE void note_empty(struct store *store, struct span *span) {
    bin_remove(&store->bin, span);
    add_spare(store, span);
    shed_surplus(store);
}

ALWAYS_INLINE void note_put(struct store *store, struct span *span, size_t count) {
    if (unlikely(store->tours)) {
        store->cursor = span;
        return;
    }
    if (unlikely(span->free_count == count)) list_remove(&store->full, &span->run.link);
    if (unlikely(bin_note_put(&store->bin, span, count))) note_empty(store, span);
}

enum { GROUP = 8 };

static bool may_be_streak(void *const *blocks, size_t stride) {
    uintptr_t distance = (uintptr_t)blocks[GROUP - 1] - (uintptr_t)blocks[0];
    return distance == (GROUP - 1) * stride || -distance == (GROUP - 1) * stride;
}

void store_put(struct store *store, void *const *blocks, size_t count) {
    subtract_relaxed(&store->taken, count);
    for (void *const *end = blocks + count; blocks < end;) {
        size_t left = (size_t)(end - blocks);
        if (left >= GROUP && may_be_streak(blocks, store->stride)) {
            struct span *span = home_of(store, *blocks);
            size_t length = span_put_streak(span, blocks, left);
            note_put(store, span, length);
            blocks += length;
            continue;
        }
        for (void *const *stop = blocks + min_size(left, GROUP); blocks < stop; blocks++) {
            struct span *span = home_of(store, *blocks);
            span_put(span, *blocks);
            note_put(store, span, 1);
        }
    }
}

void store_put_adjacent(struct store *store, const char *first, size_t count) {
    subtract_relaxed(&store->taken, count);
    for (size_t length; count; count -= length, first += length * store->stride) {
        struct span *span = home_of(store, first);
        size_t index = span_index(span, first);
        length = min_size(count, span->capacity - index);
        span_put_range(span, index, length);
        note_put(store, span, length);
    }
}

/* The store as a whole */

bool store_has_taken(const struct store *store, const void *address) {
    const struct span *span = span_at(store, address);
    if (!span) return false;
    size_t offset = (uintptr_t)address - (uintptr_t)span->run.start, index = offset / store->stride;
    return offset % store->stride == 0 && index < span->capacity && !span_is_free(span, index);
}

void store_clear(struct store *store) {
    store_begin_tour(store);
    for (struct link *link = store->toured.first; link; link = link->next)
        span_free_all((struct span *)link);
    store_relaxed(&store->taken, 0);
    store_end_tour(store);
}

size_t store_hollow(struct store *store) {
    size_t purged = 0;
    while (!store->lodged && store->bin.spans[SPANS_OPEN].first)
        purged += bin_purge_one(&store->bin);
    return purged;
}

/* Tours */

void store_begin_tour(struct store *store) {
    if (store->tours++) return;
    for (struct link *link; (link = list_pop(&store->full));) list_push_back(&store->toured, link);
    for (struct link *link; (link = store->bin.spans[SPANS_OPEN].first) ||
                            (link = store->bin.spans[SPANS_PURGED].first);) {
        bin_remove(&store->bin, (struct span *)link);
        list_push_back(&store->toured, link);
    }
    store->bin = (struct bin){0};
    store->cursor = NULL;
}

/* From the last span to the first, since the bin adds at its front. */
void store_end_tour(struct store *store) {
    if (--store->tours) return;
    for (struct span *span; (span = (struct span *)store->toured.last);) {
        list_remove(&store->toured, &span->run.link);
        if (span->free_count == span->capacity) {
            add_spare(store, span);
        } else {
            bin_add(&store->bin, span);
            note_taken(store, span, 0);
        }
    }
    shed_surplus(store);
}

void *store_take_at(struct store *store, struct span *span, size_t index) {
    span_refill(span);
    mark_taken(span, index, 1);
    add_relaxed(&store->taken, 1);
    return span_block(span, index);
}

void *store_take_toured(struct store *store) {
    struct span *span = store->cursor;
    if (!span || !span->free_count) span = (struct span *)store->toured.first;
    while (span && !span->free_count) span = (struct span *)span->run.link.next;
    if (!span) {
        if (!(span = take_spare(store))) return NULL;
        list_push_back(&store->toured, &span->run.link);
    }
    store->cursor = span;
    return store_take_at(store, span, span_find(span, 0, true));
}
