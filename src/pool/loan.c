#include "pool/loan.h"

#include "pool/purged.h"
#include "pool/slice.h"

struct overlap {
    size_t first, count;
};

static struct overlap overlap_of(const struct span *span, uintptr_t address, size_t size) {
    size_t offset = address - (uintptr_t)span->run.start, first = offset / span->block_size;
    return (struct overlap){first, (offset + size - 1) / span->block_size + 1 - first};
}

/* Taking */

/* The blocks there are free. Fails if a limit refuses their pages. */
static bool take_at(struct span *span, uintptr_t address, size_t size) {
    struct slab_list *lender = span->owner;
    struct overlap overlap = overlap_of(span, address, size);
    if (span->purged && !purged_refill_blocks(lender, span, overlap.first, overlap.count))
        return false;
    slab_list_lend(lender, span, overlap.first, overlap.count);
    return true;
}

/* From both ends of each gap, since its middle may be purged. */
static size_t take_from_span(struct span *span, struct borrower borrower, void **loans,
                             size_t count) {
    size_t taken = 0, size = borrower.size;
    for (size_t start, end = 0;
         taken < count && (start = span_find(span, end, true)) < span->capacity;) {
        end = span_find(span, start, false);
        uintptr_t loan = align_up((uintptr_t)span_block(span, start), borrower.alignment);
        uintptr_t gap_end = (uintptr_t)span_block(span, end);
        if (loan + size > gap_end) continue;
        if (take_at(span, loan, size) ||
            take_at(span, loan = align_down(gap_end - size, borrower.alignment), size)) {
            loans[taken++] = (void *)loan;
            end = start;
        }
    }
    return taken;
}

/* A span that has no more to offer goes last, so that the next search need not pass it. */
static size_t take_from_place(struct slab_list *lender, enum slab_place place,
                              struct borrower borrower, void **loans, size_t count) {
    size_t taken = 0;
    struct span *last = (struct span *)lender->spans[place].last;
    for (struct span *span = slab_list_first(lender, place), *next; span && taken < count;
         span = next) {
        next = span == last ? NULL : span_after(span);
        taken += take_from_span(span, borrower, loans + taken, count - taken);
        bool changed = !span->free_count || (place == SLABS_PURGED && !span->purged);
        if (!changed && (taken == count || (span->purged && span->touched))) continue;
        slab_list_unlink(lender, span);
        changed ? slab_list_settle(lender, span, true) : slab_list_link(lender, span, place, false);
    }
    return taken;
}

size_t loan_take(struct account *account, struct borrower borrower, void **loans, size_t count) {
    static const enum slab_place places[] = {SLABS_OPEN, SLABS_EXAMINED, SLABS_PURGED};
    size_t classes = (size_t)(account->slices - account->classes), taken = 0;
    for (size_t turn = 0; turn < classes; turn++, ++*borrower.lender) {
        struct slab_list *lender = &account->classes[*borrower.lender % classes];
        for (size_t i = 0; i < COUNT_OF(places) && lender->stride != borrower.size; i++)
            taken += take_from_place(lender, places[i], borrower, loans + taken, count - taken);
        if (taken) break;
    }
    add_relaxed(&account->loans, taken);
    if (!taken) { /* that search saw every span, so the next waits for some growth */
        account->unlent_size = borrower.size;
        account->unlent_until = account_bytes(account) + account_bytes(account) / 32;
    }
    return taken;
}

/* Returning */

/* The span of any of the account's classes around an address, or NULL. */
static struct span *lender_at(const struct account *account, const void *address) {
    struct span *span = (struct span *)page_run_if_tagged(page_of(address), TAG_POOL);
    if (span && span->owner == account->slices) span = slice_at(span, address);
    return span && span->owner && ((struct slab_list *)span->owner)->account == account ? span
                                                                                        : NULL;
}

bool loan_may_be(const struct account *account, const void *address, size_t size) {
    const struct span *span = load_relaxed(&account->loans) ? lender_at(account, address) : NULL;
    return span && (uintptr_t)address + size <= (uintptr_t)span_block(span, span->capacity);
}

void loan_return(struct account *account, const void *loan, size_t size) {
    struct span *span = lender_at(account, loan);
    struct overlap overlap = overlap_of(span, (uintptr_t)loan, size);
    struct slab_list *lender = span->owner;
    subtract_relaxed(&account->loans, 1);
    add_relaxed(&lender->taken, overlap.count);
    slab_list_put_adjacent(lender, span_block(span, overlap.first), overlap.count);
}
