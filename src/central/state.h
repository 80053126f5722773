/* What the files of the central tier share: central.c moves blocks, and sparse.c finds a use for
 * mostly free spans. The functions here need the shard's lock. */
#ifndef TARN_CENTRAL_STATE_H
#define TARN_CENTRAL_STATE_H

#include "central/bin.h"
#include "central/central.h"
#include "central/recut.h"

/* Counts are in bytes, and may be read without the lock. */
struct central {
    _Alignas(CACHE_LINE) struct lock lock;
    _Atomic(struct bin *) bins; /* BIN_COUNT of them, once the shard has been used */
    _Atomic size_t span_bytes, out_bytes;
    _Atomic size_t taken_bytes, returned_bytes; /* ever; they wrap */
    _Atomic size_t sparse_bytes;                /* the resident part of the sparse spans */
    _Atomic size_t spare_bytes;                 /* all of the sparse and the purged spans */
    size_t returned_at_purge;
    size_t next_to_lend, next_to_purge;  /* bins, which take turns */
    uint64_t has_spares[BIN_COUNT / 64]; /* a bin's bit is cleared only when it is looked at */
    _Atomic uint32_t class_pages[GROUPED_CLASSES];
};

extern INTERNAL struct central centrals[MOST_SHARDS];

/* A new label comes after the changes that the last shard made to the span. */
static inline unsigned span_label(const struct span *span) {
    return atomic_load_explicit(&span->run.label, memory_order_acquire);
}

static inline struct bin *central_bin_of(struct central *central, const struct span *span) {
    return &load_relaxed(&central->bins)[span_label(span) & TAG_BIN_MASK];
}

/* Whether two thirds of the usable blocks are free, if so many sixteenths are blocked. */
static inline bool span_is_sparse_with(const struct span *span, int blocked) {
    return 24 * span->free_count >= (16 - blocked) * span->capacity;
}

static inline bool span_is_sparse(const struct span *span) {
    return span_is_sparse_with(span, span->blocked);
}

static inline bool span_is_empty(const struct span *span) {
    return span->free_count == span->capacity && !span_survivors(span);
}

/* A span of the usual size has a bit for each page. */
static inline unsigned span_page_bit(size_t page) { return 1U << page % 4; }

/* The tag that a page of the span should have. */
static inline unsigned span_tag(const struct span *span, size_t page) {
    bool checked = span_survivors(span) || span->purged || span->list == SPAN_AWAY ||
                   span->watched_pages & span_page_bit(page);
    return checked ? TAG_CHECKED : span_label(span);
}

static inline void span_tag_each_page(struct span *span) {
    for (size_t page = run_first(&span->run); page < run_end(&span->run); page++)
        page_mark(page, &span->run, span_tag(span, page));
}

/* Unless some are watched, all pages have the same tag. */
static inline void span_retag(struct span *span) {
    size_t first = run_first(&span->run);
    if (span->watched_pages || page_tag(first) != span_tag(span, first)) span_tag_each_page(span);
}

/* As bin_move, and it keeps the shard's counts. */
void central_move(struct central *central, struct span *span, unsigned list, bool front);

/* A span joins the bin that its label names, as the first open one; or leaves it. Its blocks that
 * are out are left to the caller to count. */
void central_add(struct central *central, struct span *span);
void central_remove(struct central *central, struct span *span);

/* Locks the shard that a span belongs to. */
struct central *central_lock_span(const struct span *span);

/* With no lock held: releases empty spans without tags, and empties the list. */
void central_release(struct list *empty);

/* With no lock held: finds a span with free blocks for a bin among those that others can spare, and
 * adds it. On success the shard is locked. */
bool central_borrow_and_lock(unsigned shard, size_t bin);

#endif
