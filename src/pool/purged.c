#include "pool/purged.h"

#include "page/page.h"
#include "pool/slice.h"

#include <string.h>

/* A span is charged for in one go if every limit has room for that so many times over. */
enum { ROOMY = 8 };

/* Purging */

static bool has_pages_to_purge(const struct slab_list *slabs, const struct span *span) {
    if (span_is_slice(span)) return false;
    if (!span->purged && slab_list_paid_capacity(slabs) - span->capacity < slabs->reserved)
        return false;
    return span_purgeable(span, run_bytes(&span->run)) > span_purged_bytes(span);
}

static struct span *next_unexamined(const struct slab_list *slabs) {
    struct span *span = slab_list_first(slabs, SLABS_PURGED);
    return span && span->touched ? span : (struct span *)slabs->spans[SLABS_OPEN].last;
}

bool purged_begin(struct slab_list *slabs, struct purge *purge) {
    for (struct span *span; !slabs->buffer_spans && (span = next_unexamined(slabs));) {
        bool worthwhile = has_pages_to_purge(slabs, span);
        span->touched = false;
        slab_list_unlink(slabs, span);
        if (!worthwhile) {
            slab_list_link(slabs, span, span->purged ? SLABS_PURGED : SLABS_EXAMINED, false);
            continue;
        }
        slab_list_link(slabs, span, SLAB_AWAY, false);
        purge->span = span;
        memcpy(&purge->copy, span, sizeof *span);
        purge->copy.free_bits = memcpy(purge->bits, span->free_bits, bitmap_bytes(span->capacity));
        return true;
    }
    return false;
}

void purged_purge_copy(struct purge *purge) {
    purge->bytes = span_purge_gaps(&purge->copy, run_bytes(&purge->copy.run));
}

size_t purged_end(struct slab_list *slabs, const struct purge *purge) {
    struct span *span = purge->span;
    size_t before = span_purged_bytes(span), bytes = span_note_purged(span, purge->bytes);
    budget_refund(&slabs->account->budget, span_purged_bytes(span) - before);
    slab_list_unlink(slabs, span);
    if (span->purged || span->touched)
        slab_list_settle(slabs, span, false);
    else /* the system refused, as it does for locked memory */
        slab_list_link(slabs, span, SLABS_EXAMINED, false);
    return bytes;
}

/* Charging again */

static bool charge(struct account *account, size_t bytes) {
    return !bytes ||
           (page_limit_allows(pages_for(bytes)) && budget_charge(&account->budget, bytes));
}

static bool refill(struct slab_list *slabs, struct span *span, size_t os_pages) {
    if (!charge(slabs->account, os_pages * os_page_size)) return false;
    if (os_pages) page_note_refilled(os_pages * os_page_size);
    span->purged = (uint16_t)(span->purged - os_pages);
    return true;
}

bool purged_refill_if_roomy(struct slab_list *slabs, struct span *span) {
    size_t bytes = span_purged_bytes(span);
    return bytes <= account_room(slabs->account) / ROOMY &&
           page_limit_allows(ROOMY * pages_for(bytes)) && refill(slabs, span, span->purged);
}

/* Whether every block on the OS page at this address is free. */
static bool is_free_page(const struct span *span, uintptr_t page) {
    uintptr_t start = (uintptr_t)span->run.start;
    if (page < start || page + os_page_size > start + run_bytes(&span->run)) return false;
    size_t next_live = span_find(span, (page - start) / span->block_size, false);
    return next_live == span->capacity ||
           (uintptr_t)span_block(span, next_live) >= page + os_page_size;
}

/* A full span has no purged pages, so its last blocks pay for any that lie beyond them. */
bool purged_refill_blocks(struct slab_list *slabs, struct span *span, size_t first, size_t count) {
    if (count == span->free_count) return refill(slabs, span, span->purged);
    uintptr_t page = align_down((uintptr_t)span_block(span, first), os_page_size);
    size_t os_pages = 0;
    for (; page < (uintptr_t)span_block(span, first + count); page += os_page_size)
        os_pages += is_free_page(span, page);
    return refill(slabs, span, min_size(os_pages, span->purged));
}

/* At the limit only the ends of a gap can be had, where they share a page with a live block. */
size_t purged_refill_some(struct slab_list *slabs, struct span *span, size_t most, size_t *first) {
    for (size_t start, end = 0; (start = span_find(span, end, true)) < span->capacity;) {
        end = span_find(span, start, false);
        uintptr_t block = (uintptr_t)span_block(span, start);
        size_t fitting = (align_up(block + slabs->stride, os_page_size) - block) / slabs->stride;
        size_t count = min_size(min_size(fitting, end - start), most);
        if (purged_refill_blocks(slabs, span, *first = start, count)) return count;
        if (purged_refill_blocks(slabs, span, *first = end - 1, 1)) return 1;
    }
    return 0;
}

size_t purged_refill_up_to(struct slab_list *slabs, size_t wanted) {
    size_t bytes = 0, capacity = slab_list_paid_capacity(slabs);
    struct span *end = slab_list_first(slabs, SLABS_PURGED);
    for (; end && capacity < wanted; end = span_after(end)) {
        bytes += span_purged_bytes(end);
        capacity += end->capacity;
    }
    if (!charge(slabs->account, bytes)) return bytes;
    for (struct span *span; (span = slab_list_first(slabs, SLABS_PURGED)) != end;) {
        slab_list_unlink(slabs, span);
        span_refill(span);
        slab_list_settle(slabs, span, true);
    }
    return 0;
}
