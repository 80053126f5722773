#include "central/state.h"

#include "central/shard.h"
#include "meta/metadata.h"
#include "page/density.h"
#include "page/huge.h"
#include "page/page.h"

struct central centrals[MOST_SHARDS];

void central_start(void) {
    for (unsigned shard = 0; TARN_CHECKED && shard < shard_count; shard++)
        centrals[shard].lock.rank = RANK_BINS;
}

/* Spans come and go */

static void count_listed(struct central *central, const struct span *span, size_t sign) {
    if (span->list != SPANS_SPARSE && span->list != SPANS_PURGED) return;
    size_t bytes = run_bytes(&span->run);
    add_relaxed(&central->spare_bytes, sign * bytes);
    if (span->list == SPANS_SPARSE)
        add_relaxed(&central->sparse_bytes, sign * (bytes - span_purged_bytes(span)));
    set_bit(central->has_spares, span_label(span) & TAG_BIN_MASK, true);
}

void central_move(struct central *central, struct span *span, unsigned list, bool front) {
    count_listed(central, span, SIZE_MAX);
    bin_move(central_bin_of(central, span), span, list, front);
    count_listed(central, span, 1);
}

static void count_span(struct central *central, const struct span *span, size_t sign) {
    size_t size_class = class_of_tag(span_label(span));
    add_relaxed(&central->span_bytes, sign * run_bytes(&span->run));
    if (size_class < GROUPED_CLASSES)
        add_relaxed(&central->class_pages[size_class], (uint32_t)(sign * span->run.pages));
}

void central_add(struct central *central, struct span *span) {
    bin_add(central_bin_of(central, span), span);
    count_span(central, span, 1);
}

void central_remove(struct central *central, struct span *span) {
    count_listed(central, span, SIZE_MAX);
    bin_remove(central_bin_of(central, span), span);
    count_span(central, span, SIZE_MAX);
}

/* A span that is on its way between two shards has the label of the one that it will join, and
 * takes blocks back by their bits alone. */
struct central *central_lock_span(const struct span *span) {
    for (;;) {
        unsigned shard = tag_shard(span_label(span));
        lock_acquire(&centrals[shard].lock);
        if (likely(tag_shard(span_label(span)) == shard)) return &centrals[shard];
        lock_release(&centrals[shard].lock);
    }
}

void central_release(struct list *empty) {
    spans_release_purged(empty);
    page_release_all(empty);
}

/* Taking */

/* Blocks of about an OS page or less are dense by nature. */
static bool is_dense(size_t block_size) { return block_size <= os_page_size + os_page_size / 4; }

/* Sets `*refilled` if the span's pages are worth faulting in at once. */
static bool open_span(struct central *central, struct span *span, struct span **refilled) {
    if (span->purged && !page_limit_allows(pages_for(span_purged_bytes(span)))) {
        central_move(central, span, SPANS_PURGED, false);
        return false;
    }
    if (span->purged > 1 && is_dense(span->block_size)) *refilled = span;
    central_move(central, span, SPANS_OPEN, true);
    span_refill(span);
    span_retag(span);
    return true;
}

static size_t take_and_unlock(struct central *central, struct bin *bin, void **blocks,
                              size_t count) {
    size_t total = 0;
    struct span *refilled = NULL;
    for (struct span *span; total < count && (span = bin_first(bin));) {
        if (unlikely(span->list != SPANS_OPEN || span->purged) &&
            !open_span(central, span, &refilled))
            break;
        size_t taken = span_take(span, blocks + total, count - total);
        bin_note_taken(bin, span, taken);
        add_relaxed(&central->out_bytes, taken * span->block_size);
        total += taken;
    }
    lock_release(&central->lock);
    if (unlikely(refilled) && PAGE_BYTES % os_page_size == 0)
        os_prefault(refilled->run.start, run_bytes(&refilled->run));
    return total;
}

/* A span of few blocks reaches few sets of the processor's cache, so each starts at another line
 * of its first page, as far as its unused end allows. */
static size_t choose_colour(const struct run *run, size_t size_class) {
    enum { SETS = PAGE_BYTES / CACHE_LINE, STRIDE = 75 };
    static THREAD_LOCAL uint32_t turn;
    uint32_t size = classes.size[size_class];
    if (size < KIB || size_class > LONE_CLASS) return 0;
    uint32_t places = (uint32_t)run_bytes(run) % size / CACHE_LINE + 1;
    return turn++ * STRIDE % SETS * min_size(places, SETS) / SETS;
}

/* A bin of dense blocks that needs more spans will use them up. */
static bool create_span_and_lock(unsigned shard, size_t bin, unsigned flags) {
    struct central *central = &centrals[shard];
    size_t size_class = class_of_bin(bin), size = classes.size[size_class];
    bool dense = is_dense(size);
    if (dense && load_relaxed(&load_relaxed(&central->bins)[bin].blocks) * size > USUAL_SPAN)
        flags |= PAGE_PREFAULT;
    struct run *run = page_take(shard, classes.pages[size_class], 1, flags);
    if (!run) return false;
    size_t colour = choose_colour(run, size_class);
    if (!dense) {
        size_t index = density_dice() % (run_bytes(run) / size);
        /* The last eighth of a block may be more than was asked for. */
        density_note(size_class, run, run->start + colour * CACHE_LINE + index * size,
                     size - size / 8);
    }

    struct span *span = span_format(run, size, NULL, NULL);
    run->colour = (uint8_t)colour;
    store_relaxed(&run->label, (uint16_t)(shard_tag(shard) + bin));
    lock_acquire(&central->lock);
    central_add(central, span);
    run_mark(run, span_label(span));
    return true;
}

/* Resident pages come first, then what other bins can spare, and only then more memory. */
static bool find_span_and_lock(unsigned shard, size_t bin, unsigned flags) {
    return create_span_and_lock(shard, bin, flags | PAGE_RESIDENT_ONLY) ||
           central_borrow_and_lock(shard, bin) || create_span_and_lock(shard, bin, flags);
}

/* Of two threads that bring a shard's bins, one wastes its own, untouched. */
static NOINLINE struct bin *create_bins(struct central *central) {
    struct bin *none = NULL, *bins = metadata_allocate_lasting(BIN_COUNT * sizeof *bins);
    return !bins || atomic_compare_exchange_strong(&central->bins, &none, bins) ? bins : none;
}

/* Density is judged once, before the batch has spans that the program has not yet seen. */
size_t central_take(unsigned shard, size_t bin, void **blocks, size_t count) {
    struct central *central = &centrals[shard];
    struct bin *bins = load_relaxed(&central->bins);
    if (unlikely(!bins) && !(bins = create_bins(central))) return 0;
    size_t taken = 0, size_class = class_of_bin(bin), size = classes.size[size_class];
    unsigned flags = 0;
    lock_acquire(&central->lock);
    add_relaxed(&central->taken_bytes, count * size);
    store_relaxed(&bins[bin].taken_at, load_relaxed(&central->taken_bytes));
    for (bool found = false;; found = true) {
        size_t more = take_and_unlock(central, &bins[bin], blocks + taken, count - taken);
        taken += more;
        if (taken >= (count < 4 ? 1 : count) || (found && !more)) return taken;
        if (!found && !is_dense(size)) flags = density_flags_in_batch(size_class, blocks, taken);
        if (!find_span_and_lock(shard, bin, flags)) return taken;
    }
}

/* Returning */

enum { STREAK = 8, GROUP = 16 };

struct homecoming {
    struct central *central;
    size_t bytes;
    struct span *last;
    struct list empty, records;
};

/* For a span that has become empty or sparse, or that was not open. */
static NOINLINE void relist(struct homecoming *home, struct span *span) {
    struct central *central = home->central;
    if (span_is_empty(span)) {
        central_remove(central, span);
        run_mark(&span->run, TAG_NONE);
        list_push_back(&home->empty, &span->run.link);
    } else if (span->list == SPAN_FULL && span->free_count && !span_is_sparse(span)) {
        bin_move(central_bin_of(central, span), span, SPANS_OPEN, false);
    } else if (span->free_count) {
        central_move(central, span, span_is_sparse(span) ? SPANS_SPARSE : SPANS_OPEN, false);
    }
}

ALWAYS_INLINE void relist_if_due(struct homecoming *home, struct span *span, bool sparse) {
    if (span->list != (sparse ? SPANS_SPARSE : SPANS_OPEN) || span->free_count == span->capacity)
        relist(home, span);
}

ALWAYS_INLINE void note_put(struct homecoming *home, struct span *span, size_t count) {
    span->touched = true;
    if (unlikely(span->list == SPAN_AWAY)) return;
    add_relaxed(&central_bin_of(home->central, span)->free_blocks, count);
    home->last = span;
    relist_if_due(home, span, span_is_sparse(span));
}

static NOINLINE void put_survivor(struct homecoming *home, struct span *span, void *block) {
    struct survivors *unused = NULL;
    size_t before = span->free_count, size = span_free_survivor(span, block, &unused);
    if (!size) misuse_interior_pointer(block);
    home->bytes += size;
    if (unused) {
        list_push_back(&home->records, (struct link *)unused);
        span_retag(span);
    }
    note_put(home, span, span->free_count - before);
}

/* The span of a block, if it belongs to the locked shard. */
ALWAYS_INLINE struct span *span_if_of(unsigned shard, const void *block) {
    unsigned tag = page_tag(page_of(block));
    if (likely(tag_shard(tag) == shard)) return span_of(block);
    return tag == TAG_CHECKED && tag_shard(span_label(span_of(block))) == shard ? span_of(block)
                                                                                : NULL;
}

/* For a block whose page has its span's label, so that the span is in its bin and has no survivors.
 * The bin's count is left to the caller. */
ALWAYS_INLINE void put_plain(struct homecoming *home, struct span *span, void *block) {
    span_put(span, block);
    span->touched = true;
    relist_if_due(home, span, span_is_sparse_with(span, 0));
}

static NOINLINE void put_any(struct homecoming *home, struct span *span, void *block) {
    if (unlikely(span_may_be_survivor(span, block))) {
        put_survivor(home, span, block);
        return;
    }
    span_put(span, block);
    home->bytes += span->block_size;
    note_put(home, span, 1);
}

/* Puts up to a group of blocks one by one, which costs less than guessing whether the span is the
 * same. All their spans are fetched first, or each would wait for the stores to the one before.
 * Most are of the same bin, which has `label`. Blocks of other shards are added to `strays`, whose
 * new end is returned. */
static void **put_group(struct homecoming *home, unsigned label, void *const *blocks, size_t count,
                        void **strays) {
    struct entry {
        struct span *span;
        void *block;
    } plain[GROUP], *end = plain;
    for (void *const *next = blocks; next < blocks + count; next++) {
        void *block = *next;
        struct span *span = (struct span *)page_run_if_tagged(page_of(block), label);
        if (likely(span)) {
            __builtin_prefetch(span->inline_bits, 1);
            __builtin_prefetch(end->span = span, 1);
            end++->block = block;
        } else if ((span = span_if_of(tag_shard(label), block))) {
            put_any(home, span, block);
        } else {
            *strays++ = block;
        }
    }
    if (end == plain) return strays;
    home->last = plain->span;
    home->bytes += (size_t)(end - plain) * plain->span->block_size;
    add_relaxed(&central_bin_of(home->central, plain->span)->free_blocks, (size_t)(end - plain));
    for (struct entry *each = plain; each < end; each++) put_plain(home, each->span, each->block);
    return strays;
}

/* The span in which a streak of blocks seems to start, or NULL. */
static struct span *span_of_streak(unsigned shard, void *const *blocks) {
    uintptr_t step = (uintptr_t)blocks[1] - (uintptr_t)blocks[0];
    if ((uintptr_t)blocks[STREAK - 1] - (uintptr_t)blocks[0] != (STREAK - 1) * step) return NULL;
    struct span *span = span_if_of(shard, blocks[0]);
    bool adjacent = span && (step == span->block_size || -step == span->block_size);
    return adjacent && !span_survivors(span) ? span : NULL;
}

/* Puts the blocks of the locked shard into their spans, and moves the others to the front of the
 * array. Returns how many those are. Blocks that were freed in order go back a range at a time. */
static size_t put_blocks(struct homecoming *home, void **blocks, size_t count) {
    unsigned label = span_label(span_of(blocks[0])), shard = tag_shard(label);
    void **strays = blocks;
    for (size_t done = 0, length; done < count; done += length) {
        void **next = blocks + done;
        length = min_size(count - done, GROUP);
        struct span *span = length >= STREAK ? span_of_streak(shard, next) : NULL;
        if (span) {
            length = span_put_streak(span, next, count - done);
            home->bytes += length * span->block_size;
            note_put(home, span, length);
        } else {
            strays = put_group(home, label, next, length, strays);
        }
    }
    return (size_t)(strays - blocks);
}

static size_t blocks_left_if_few(const struct bin *bin, const struct span *span) {
    size_t free_blocks = load_relaxed(&bin->free_blocks), blocks = load_relaxed(&bin->blocks);
    bool mostly_free =
        free_blocks * 2 > blocks && free_blocks * span->block_size > 2 * STACK_MOST_BYTES;
    return mostly_free ? blocks - free_blocks + 1 : 0;
}

size_t central_return(void **blocks, size_t count) {
    size_t left = 0;
    while (count) {
        if (unlikely(!tag_is_small(page_tag(page_of(blocks[0]))))) misuse_double_free(blocks[0]);
        struct central *central = central_lock_span(span_of(blocks[0]));
        struct homecoming home = {.central = central};
        count = put_blocks(&home, blocks, count);
        if (home.last) left = blocks_left_if_few(central_bin_of(central, home.last), home.last);
        subtract_relaxed(&central->out_bytes, home.bytes);
        size_t returned = load_relaxed(&central->returned_bytes) + home.bytes;
        store_relaxed(&central->returned_bytes, returned);
        bool due = returned - central->returned_at_purge >= PURGE_STEP;
        if (due) central->returned_at_purge = returned;
        lock_release(&central->lock);

        if (home.empty.first) central_release(&home.empty);
        for (void *record; unlikely(record = list_pop(&home.records));)
            metadata_free(record, sizeof(struct survivors));
        if (unlikely(due)) central_purge(PURGE_AFTER_FREES, 4 * PURGE_STEP);
    }
    return left;
}

/* Single blocks */

static NOINLINE struct block_info inspect_slow(const void *block) {
    struct span *span = span_of(block);
    struct central *central = central_lock_span(span);
    struct block_info info = {.size = (uint32_t)span_survivor_size(span, block)};
    if (!info.size) {
        if (span_is_free(span, span_index(span, block))) misuse_double_free(block);
        info = (struct block_info){span_label(span), span->block_size};
    }
    lock_release(&central->lock);
    return info;
}

struct block_info central_inspect(const void *block) {
    unsigned label = central_plain_label(block);
    return likely(label) ? (struct block_info){label, classes.size[class_of_tag(label)]}
                         : inspect_slow(block);
}

void central_watch(const void *block, bool watched) {
    struct span *span = span_of(block);
    struct central *central = central_lock_span(span);
    unsigned count = span->watched;
    if (count < 15) span->watched = (watched ? count + 1 : count - 1) & 15;
    unsigned pages = span->watched_pages | (watched ? span_page_bit(page_of(block)) : 0);
    span->watched_pages = span->watched ? pages & 15 : 0;
    span_tag_each_page(span);
    lock_release(&central->lock);
}

void misuse_unknown_block(const void *pointer) {
    size_t page = page_of(pointer);
    if (!page_has_leaf(page)) misuse_foreign_pointer(pointer);
    if (!page_is_mapped(page))
        message_stop("invalid pointer %p: foreign (not from this heap), or a double free", pointer);

    /* Only the first page of a large block has a tag. */
    size_t first = page;
    while (page_tag(first) == TAG_NONE && page_is_mapped(first)) first--;
    unsigned tag = page_tag(first);
    if (tag == TAG_NONE || tag_is_free(tag) || tag == TAG_CACHED ||
        run_end(page_run(first)) <= page)
        misuse_double_free(pointer);
    if (tag == TAG_POOL || tag == TAG_ARENA)
        message_stop("invalid pointer %p: foreign, it belongs to %s", pointer,
                     tag == TAG_POOL ? "a pool" : "an arena");
    misuse_interior_pointer(pointer);
}

/* The whole tier */

struct central_counts central_counts(void) {
    struct central_counts counts = {0};
    for (size_t shard = 0; shard < load_relaxed(&shards_used); shard++) {
        counts.spans += load_relaxed(&centrals[shard].span_bytes);
        counts.out += load_relaxed(&centrals[shard].out_bytes);
        counts.sparse += load_relaxed(&centrals[shard].sparse_bytes);
        counts.returned += load_relaxed(&centrals[shard].returned_bytes);
    }
    return counts;
}

size_t central_class_bytes(unsigned shard, size_t size_class) {
    return load_relaxed(&centrals[shard].class_pages[size_class]) * PAGE_BYTES;
}

void central_each_lock(void (*action)(struct lock *)) {
    for (unsigned shard = 0; shard < shard_count; shard++) action(&centrals[shard].lock);
}
