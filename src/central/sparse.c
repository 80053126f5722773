/* What becomes of spans that a few blocks keep from falling empty. Before the heap grows, another
 * bin borrows one: as it is if the class is the same, and otherwise cut again. Those that nobody
 * wants are purged between their live blocks. */
#include "central/state.h"

#include "central/shard.h"
#include "central/sites.h"
#include "meta/metadata.h"
#include "page/page.h"
#include "page/purge.h"

/* How far one search for a span goes. */
enum { SHARDS_PROBED = 8, SPANS_PROBED = 4 };

/* The next bin in turn that has sparse or purged spans, or NULL. */
static struct bin *next_with_spares(struct central *central, size_t *turn) {
    for (bool wrapped = false;;) {
        size_t number = next_bit(central->has_spares, *turn, BIN_COUNT);
        if (number == BIN_COUNT) {
            if (wrapped) return NULL;
            wrapped = true;
            *turn = 0;
            continue;
        }
        struct bin *bin = &load_relaxed(&central->bins)[number];
        *turn = number;
        if (bin->spans[SPANS_SPARSE].first || bin->spans[SPANS_PURGED].first) return bin;
        set_bit(central->has_spares, number, false);
    }
}

/* How many bytes the shard has handed out since the bin last did. */
static size_t unused_for(const struct central *central, const struct bin *bin) {
    return load_relaxed(&central->taken_bytes) - load_relaxed(&bin->taken_at);
}

/* Borrowing */

struct loan {
    unsigned label; /* of the bin that wants a span */
    size_t block_size;
    struct survivors *record; /* a spare one, for cutting a span again */
};

static bool is_quiet(const struct central *central, const struct bin *bin) {
    return unused_for(central, bin) > PURGE_STEP;
}

/* A bin that is in use keeps its first open span, from which it is taking blocks. */
static struct span *spare_of_bin(struct bin *bin, bool in_use) {
    if (bin->spans[SPANS_SPARSE].first) return (struct span *)bin->spans[SPANS_SPARSE].first;
    struct link *link = bin->spans[SPANS_OPEN].first;
    if (link && in_use) link = link->next;
    for (unsigned probes = 0; link && probes < SPANS_PROBED; probes++, link = link->next) {
        struct span *span = (struct span *)link;
        if (span->free_count * 8 >= span->capacity) return span;
    }
    return (struct span *)bin->spans[SPANS_PURGED].first;
}

/* A span that does not suit goes to the back, and the next bin gets its turn. */
static struct span *spare_of_any_bin(struct central *central, struct loan *loan,
                                     struct survivors *plan) {
    for (unsigned probes = 0; probes < SPANS_PROBED; probes++, central->next_to_lend++) {
        struct bin *bin = next_with_spares(central, &central->next_to_lend);
        if (!bin) break;
        unsigned list = bin->spans[SPANS_SPARSE].first ? SPANS_SPARSE : SPANS_PURGED;
        struct span *span = (struct span *)bin->spans[list].first;
        if (span_label(span) == loan->label) continue;
        if (span->block_size == loan->block_size) return span;
        if (span_plan_recut(span, loan->block_size, plan)) return span;
        bin_move(bin, span, list, false);
    }
    return NULL;
}

/* Takes a span out of a shard, and gives it its new label. */
static struct span *borrow_from(struct central *central, struct bin *bin, struct loan *loan,
                                size_t *out_bytes) {
    struct survivors plan;
    struct span *span = NULL;
    lock_acquire(&central->lock);
    span =
        bin ? spare_of_bin(bin, !is_quiet(central, bin)) : spare_of_any_bin(central, loan, &plan);
    if (span && span->purged && !page_limit_allows(pages_for(span_purged_bytes(span)))) span = NULL;
    if (span) {
        central_remove(central, span);
        span_retag(span);
        *out_bytes = span_use(span).bytes;
        subtract_relaxed(&central->out_bytes, *out_bytes);
        if (span->block_size != loan->block_size)
            span_recut(span, loan->block_size, &plan, &loan->record);
        atomic_store_explicit(&span->run.label, (uint16_t)loan->label, memory_order_release);
    }
    lock_release(&central->lock);
    return span;
}

/* A bin of a shard that can spare a span of this class, or NULL. The same bin of another shard can
 * if it has a span's worth free. Another call site's must have much free, and be out of use. */
static struct bin *find_lender(struct central *central, size_t number, bool own_shard) {
    struct bin *bins = load_relaxed(&central->bins);
    size_t size_class = class_of_bin(number), size = classes.size[size_class];
    if (!bins) return NULL;
    if (!own_shard &&
        load_relaxed(&bins[number].free_blocks) * size > classes.pages[size_class] * PAGE_BYTES)
        return &bins[number];
    if (size_class >= GROUPED_CLASSES || !load_relaxed(&site_table) ||
        load_relaxed(&central->class_pages[size_class]) * PAGE_BYTES < 2 * USUAL_SPAN)
        return NULL;
    for (size_t other = size_class; other < BIN_COUNT; other += GROUPED_CLASSES) {
        if (class_of_bin(other) != size_class || (other == number && own_shard)) continue;
        struct bin *bin = &bins[other];
        size_t free_blocks = load_relaxed(&bin->free_blocks);
        if (free_blocks * size > USUAL_SPAN / 2 && free_blocks * 12 > load_relaxed(&bin->blocks) &&
            is_quiet(central, bin))
            return bin;
    }
    return NULL;
}

/* Under a limit, any free block is better than a refusal. */
static bool is_time_to_recut(size_t block_size) {
    size_t spare = 0, all = 0;
    for (size_t shard = 0; shard < load_relaxed(&shards_used); shard++) {
        spare += load_relaxed(&centrals[shard].spare_bytes);
        all += load_relaxed(&centrals[shard].span_bytes);
    }
    return spare && block_size <= USUAL_SPAN / 2 &&
           (spare >= max_size(LEAST_SPARSE_TO_RECUT, all / 16) ||
            !page_limit_allows(USUAL_SPAN / PAGE_BYTES));
}

bool central_borrow_and_lock(unsigned shard, size_t bin) {
    static THREAD_LOCAL size_t turn;
    struct loan loan = {shard_tag(shard) + (unsigned)bin, classes.size[class_of_bin(bin)], NULL};
    size_t used = load_relaxed(&shards_used), probed = min_size(used, SHARDS_PROBED), out_bytes = 0;
    struct span *span = NULL;
    for (size_t probes = 0; !span && probes <= probed; probes++, turn += !span) {
        size_t other = probes ? turn % used : shard;
        struct bin *lender =
            probes && other == shard ? NULL : find_lender(&centrals[other], bin, !probes);
        if (lender) span = borrow_from(&centrals[other], lender, &loan, &out_bytes);
    }

    if (!span && is_time_to_recut(loan.block_size))
        loan.record = metadata_allocate(sizeof *loan.record, shard);
    for (size_t probes = 0; !span && loan.record && probes <= probed; probes++) {
        struct central *central = &centrals[probes ? turn++ % used : shard];
        if (load_relaxed(&central->spare_bytes) && (!probes || central != &centrals[shard]))
            span = borrow_from(central, NULL, &loan, &out_bytes);
    }
    if (loan.record) metadata_free(loan.record, sizeof *loan.record);
    if (!span) return false;

    lock_acquire(&centrals[shard].lock);
    add_relaxed(&centrals[shard].out_bytes, out_bytes);
    central_add(&centrals[shard], span);
    span_retag(span);
    return true;
}

/* Purging. Spans leave their bin for the system calls, which work from a copy of their bits. */

enum { BATCH = 16, LOOKS_IN_BATCH = 64 };

struct batch {
    size_t count, looks, bytes;
    struct span *spans[BATCH], copies[BATCH];
};

/* A span that blocks are still coming back to may soon be empty, so it gets a second chance. */
static void consider(struct central *central, struct span *span, bool only_quiet,
                     struct batch *batch) {
    batch->looks++;
    if (span->touched && only_quiet) {
        span->touched = false;
        bin_move(central_bin_of(central, span), span, span->list, false);
        return;
    }
    span->touched = false;
    struct span *copy = &batch->copies[batch->count];
    span_copy_gaps(span, copy);
    size_t gain = excess_over(span_purgeable(copy, span_room(copy)), span_purged_bytes(span));
    if (!gain) {
        central_move(central, span, SPANS_PURGED, !span->purged);
        return;
    }
    central_remove(central, span);
    span_retag(span);
    batch->spans[batch->count++] = span;
    batch->bytes += gain;
}

/* Lets go of the lock meanwhile. Returns the bytes given back. */
static size_t purge_batch(struct central *central, struct batch *batch, struct list *empty) {
    size_t purged[BATCH], total = 0, count = batch->count;
    lock_release(&central->lock);
    if (empty->first) central_release(empty);
    for (size_t i = 0; i < count; i++)
        purged[i] = span_purge_gaps(&batch->copies[i], span_room(&batch->copies[i]));
    lock_acquire(&central->lock);
    for (size_t i = 0; i < count; i++) {
        struct span *span = batch->spans[i];
        total += span_note_purged(span, purged[i]);
        if (span_is_empty(span)) {
            run_mark(&span->run, TAG_NONE);
            list_push_back(empty, &span->run.link);
            continue;
        }
        central_add(central, span);
        central_move(central, span, span->touched ? SPANS_SPARSE : SPANS_PURGED, false);
        span_retag(span);
    }
    batch->count = batch->looks = batch->bytes = 0;
    return total;
}

/* Looks at each span of a list at most once, and does not chase those that arrive meanwhile. */
static size_t purge_list(struct central *central, struct bin *bin, unsigned list, bool only_quiet,
                         size_t wanted, size_t *looks, struct list *empty) {
    struct batch batch;
    size_t total = 0, rounds = load_relaxed(&bin->free_blocks);
    struct link *last = bin->spans[list].last;
    batch.count = batch.looks = batch.bytes = 0;
    for (struct link *link; rounds && *looks && (link = bin->spans[list].first);) {
        rounds = link == last ? 0 : rounds - 1;
        --*looks;
        consider(central, (struct span *)link, only_quiet, &batch);
        if (batch.count == BATCH || batch.looks == LOOKS_IN_BATCH)
            total += purge_batch(central, &batch, empty);
        if (total + batch.bytes >= wanted) break;
    }
    return batch.count ? total + purge_batch(central, &batch, empty) : total;
}

static size_t purge_shard(struct central *central, enum purge_cause cause, size_t wanted) {
    struct list empty = {0};
    struct bin *bins = load_relaxed(&central->bins);
    if (!bins) return 0;
    size_t total = 0, looks = cause == PURGE_EVERYTHING ? SIZE_MAX : wanted / (USUAL_SPAN / 4) + 1;
    lock_acquire(&central->lock);
    for (size_t number = 0; cause == PURGE_EVERYTHING && number < BIN_COUNT; number++) {
        size_t size_class = class_of_bin(number);
        if (size_class >= GROUPED_CLASSES || load_relaxed(&central->class_pages[size_class]))
            total +=
                purge_list(central, &bins[number], SPANS_OPEN, false, SIZE_MAX, &looks, &empty);
    }
    for (size_t passed = 0; looks && total < wanted; central->next_to_purge++) {
        size_t from = central->next_to_purge;
        struct bin *bin = next_with_spares(central, &central->next_to_purge);
        passed += (central->next_to_purge - from) % BIN_COUNT + 1;
        if (!bin || passed > BIN_COUNT) break;
        if (bin->spans[SPANS_SPARSE].first &&
            (cause != PURGE_STALE || unused_for(central, bin) > STALE_BIN_BYTES))
            total += purge_list(central, bin, SPANS_SPARSE, cause < PURGE_FOR_GROWTH,
                                excess_over(wanted, total), &looks, &empty);
    }
    lock_release(&central->lock);
    central_release(&empty);
    return total;
}

static size_t find_surplus(enum purge_cause cause, size_t sparse) {
    if (cause == PURGE_EVERYTHING) return SIZE_MAX;
    if (sparse <= PURGE_STEP) return 0;
    struct page_counts counts = page_counts();
    size_t held = counts.held, rest = excess_over(held * PAGE_BYTES, sparse);
    size_t unspent = excess_over(purge_retained(held), counts.dirty); /* the two share one limit */
    size_t retained = min_size(unspent, sparse / PAGE_BYTES) * PAGE_BYTES;
    if (load_relaxed(&page_settings.retain) != RETAIN_AUTOMATIC) return sparse - retained;
    if (cause != PURGE_AFTER_FREES) return excess_over(sparse, DIRTY_FLOOR + rest / 8);
    return excess_over(sparse - retained, purge_sees_collapse(held) ? 0 : DIRTY_FLOOR + rest / 2);
}

size_t central_purge(enum purge_cause cause, size_t most) {
    size_t sparse = central_counts().sparse, total = 0;
    size_t wanted = min_size(find_surplus(cause, sparse), most);
    if (!wanted && cause == PURGE_AFTER_FREES &&
        load_relaxed(&page_settings.retain) == RETAIN_AUTOMATIC)
        wanted = min_size(find_surplus(cause = PURGE_STALE, sparse), most);
    if (cause == PURGE_EVERYTHING)
        lock_acquire(&purge_lock);
    else if (!wanted || !lock_try(&purge_lock))
        return 0;
    for (size_t shard = 0; shard < load_relaxed(&shards_used); shard++) {
        size_t own = load_relaxed(&centrals[shard].sparse_bytes);
        if (cause == PURGE_EVERYTHING)
            total += purge_shard(&centrals[shard], cause, SIZE_MAX);
        else if (own)
            total += purge_shard(&centrals[shard], cause,
                                 (size_t)((uint64_t)(wanted / KIB) * own / sparse + 1) * KIB);
    }
    lock_release(&purge_lock);
    /* For the pages that were released meanwhile, by threads that found the lock taken. */
    if (cause != PURGE_EVERYTHING) purge_surplus();
    return total;
}
