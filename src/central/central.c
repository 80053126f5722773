#include "central/central.h"

#include "central/class.h"
#include "central/run_cache.h"
#include "central/shard.h"
#include "page/frame.h"

static struct station {
    _Alignas(CACHE_LINE) struct lock lock;
    _Atomic size_t demand; /* blocks taken since the last look for a surplus */
    struct bin bin;
} stations[MOST_SHARDS][CLASS_COUNT];

static unsigned tag_for(unsigned shard, size_t size_class) {
    return shard << TAG_SHARD_SHIFT | (unsigned)size_class;
}

/* Taking */

enum { ADOPTION_SHARDS = 8, ADOPTION_PROBES = 4 };

/* The first open span is left alone, since its shard is taking blocks from it. */
static struct span *spare_span(struct bin *bin) {
    struct link *link = bin->open.first ? bin->open.first->next : NULL;
    for (unsigned probes = 0; link && probes < ADOPTION_PROBES; link = link->next, probes++) {
        struct span *span = (struct span *)link;
        if (span->free_count * 4 >= span->capacity) return span;
    }
    return (struct span *)bin->settled.first;
}

/* Takes over a partly free span of another shard. Its lock has the same rank as the one that the
 * caller holds, so it is only tried. */
static struct span *adopt(unsigned shard, size_t size_class) {
    static THREAD_LOCAL unsigned other;
    unsigned used = load_relaxed(&shards_used);
    for (size_t tries = min_size(used, ADOPTION_SHARDS); tries--; other++) {
        if (other >= used) other = 0;
        struct station *station = &stations[other][size_class];
        size_t free_bytes = load_relaxed(&station->bin.free_blocks) * classes.size[size_class];
        if (other == shard || free_bytes <= classes.pages[size_class] * PAGE_BYTES) continue;
        if (!lock_try(&station->lock)) continue;
        struct span *span = spare_span(&station->bin);
        if (span) {
            bin_remove(&station->bin, span);
            run_mark(&span->run, tag_for(shard, size_class));
        }
        lock_release(&station->lock);
        if (span) return span;
    }
    return NULL;
}

static struct span *find_span(unsigned shard, size_t size_class) {
    bool about_to_grow = !run_cache_pages(shard) && page_stock() < 2 * HUGE_PAGE_PAGES;
    struct span *span = about_to_grow ? adopt(shard, size_class) : NULL;
    if (span) return span;
    struct run *run = run_cache_take(shard, classes.pages[size_class], 1, 0);
    if (!run) return adopt(shard, size_class);
    span = span_format(run, classes.size[size_class], NULL, NULL);
    run_mark(run, tag_for(shard, size_class));
    return span;
}

size_t central_take(unsigned shard, size_t size_class, void **blocks, size_t count) {
    struct station *station = &stations[shard][size_class];
    lock_acquire(&station->lock);
    size_t taken = bin_take(&station->bin, blocks, count);
    for (struct span *span; taken * 2 < count && (span = find_span(shard, size_class));) {
        bin_add(&station->bin, span);
        taken += bin_take(&station->bin, blocks + taken, count - taken);
    }
    add_relaxed(&station->demand, taken);
    lock_release(&station->lock);
    return taken;
}

/* Returning */

enum { STREAK = 8, GROUP = 16 };
#define LARGE_BIN_BYTES (512 * KIB)

static void retire(struct bin *bin, struct span *span, struct list *empty) {
    bin_remove(bin, span);
    run_mark(&span->run, TAG_NONE);
    list_push_back(empty, &span->run.link);
}

static bool may_be_streak(void *const *blocks, size_t size) {
    uintptr_t distance = (uintptr_t)blocks[STREAK - 1] - (uintptr_t)blocks[0];
    return distance == (STREAK - 1) * size || -distance == (STREAK - 1) * size;
}

/* Puts up to a group of blocks one by one, which costs less than guessing whether the span is the
 * same. All their spans are fetched first, or each would wait for the stores to the one before.
 * Blocks with another tag are added to `strays`, whose new end is returned. */
static void **put_group(struct bin *bin, unsigned tag, void *const *blocks, size_t count,
                        void **strays, struct list *empty) {
    struct span *spans[GROUP];
    for (size_t i = 0; i < count; i++) {
        spans[i] = (struct span *)page_run_if_tagged(page_of(blocks[i]), tag);
        if (!spans[i]) continue;
        __builtin_prefetch(spans[i], 1);
        __builtin_prefetch(spans[i]->inline_bits, 1);
    }
    for (size_t i = 0; i < count; i++) {
        if (!spans[i]) {
            *strays++ = blocks[i];
            continue;
        }
        span_put(spans[i], blocks[i]);
        if (bin_note_put(bin, spans[i], 1)) retire(bin, spans[i], empty);
    }
    return strays;
}

/* Puts the blocks with this tag into their spans, and moves the others to the front of the array.
 * Returns how many those are. Blocks that were freed in order go back a range at a time. */
static size_t put_blocks(struct bin *bin, unsigned tag, void **blocks, size_t count,
                         struct list *empty) {
    size_t size = classes.size[tag & TAG_CLASS_MASK];
    void **strays = blocks;
    for (size_t done = 0, length; done < count; done += length) {
        void **next = blocks + done;
        length = min_size(count - done, GROUP);
        if (length >= STREAK && may_be_streak(next, size) && page_tag(page_of(*next)) == tag) {
            struct span *span = span_of(*next);
            length = span_put_streak(span, next, count - done);
            if (bin_note_put(bin, span, length)) retire(bin, span, empty);
        } else {
            strays = put_group(bin, tag, next, length, strays, empty);
        }
    }
    return (size_t)(strays - blocks);
}

bool central_return(size_t size_class, void **blocks, size_t count) {
    bool mostly_free = false;
    while (count) {
        unsigned tag = page_tag(page_of(blocks[0])), shard = tag >> TAG_SHARD_SHIFT;
        if (unlikely((tag & TAG_CLASS_MASK) != size_class)) misuse_double_free(blocks[0]);
        struct station *station = &stations[shard][size_class];
        struct list empty = {0};

        lock_acquire(&station->lock);
        count = put_blocks(&station->bin, tag, blocks, count, &empty);
        size_t free_blocks = load_relaxed(&station->bin.free_blocks);
        mostly_free |= free_blocks * classes.size[size_class] > LARGE_BIN_BYTES &&
                       free_blocks * 2 > load_relaxed(&station->bin.blocks);
        lock_release(&station->lock);
        if (empty.first) spans_release_hollow(&empty);
        if (empty.first) run_cache_release_all(shard, &empty);
    }
    return mostly_free;
}

/* Only freeing a live block sets its bit, so this needs no lock. */
UNSYNCHRONISED void central_check_live(const void *block) {
    struct span *span = span_of(block);
    size_t index = span_index(span, block);
    if (span->inline_bits[index / 64] >> index % 64 & 1) misuse_double_free(block);
}

/* Hollowing */

/* Free blocks count as needed if the recent demand would use them within this many periods. */
enum { FORESIGHT = 8 };
#define TOLERATED_BYTES (64 * MIB)

/* Settles spans until `kept` free blocks are left open or `most` bytes are purged. It lets go of
 * the lock after each, and does not chase blocks that arrive meanwhile. */
static size_t settle(struct station *station, size_t kept, size_t most) {
    size_t purged = 0, rounds = bin_open_blocks(&station->bin);
    while (rounds-- && purged < most && bin_open_blocks(&station->bin) > kept) {
        lock_acquire(&station->lock);
        if (station->bin.open.last) purged += bin_settle_one(&station->bin);
        lock_release(&station->lock);
    }
    return purged;
}

static size_t needed_blocks(struct station *station, size_t size_class) {
    return FORESIGHT * load_relaxed(&station->demand) +
           classes.pages[size_class] * PAGE_BYTES / classes.size[size_class];
}

void central_hollow_surplus(size_t most) {
    unsigned used = load_relaxed(&shards_used);
    size_t surplus = 0;
    for (unsigned shard = 0; shard < used; shard++)
        for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++) {
            struct station *station = &stations[shard][size_class];
            surplus +=
                excess_over(bin_open_blocks(&station->bin), needed_blocks(station, size_class)) *
                classes.size[size_class];
        }
    size_t tolerated = max_size(TOLERATED_BYTES, page_counts().resident * PAGE_BYTES / 2);
    most = min_size(most, excess_over(surplus, tolerated));

    /* Larger blocks first: they leave longer gaps. */
    for (size_t size_class = CLASS_COUNT; --size_class;)
        for (unsigned shard = 0; shard < used; shard++) {
            struct station *station = &stations[shard][size_class];
            if (most)
                most = excess_over(most, settle(station, needed_blocks(station, size_class), most));
            if (load_relaxed(&station->demand)) store_relaxed(&station->demand, 0);
        }
}

size_t central_hollow_all(void) {
    size_t purged = 0;
    for (unsigned shard = 0; shard < load_relaxed(&shards_used); shard++)
        for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++)
            purged += settle(&stations[shard][size_class], 0, SIZE_MAX);
    return purged;
}

size_t central_open_bytes(void) {
    size_t bytes = 0;
    for (unsigned shard = 0; shard < load_relaxed(&shards_used); shard++)
        for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++)
            bytes += bin_open_blocks(&stations[shard][size_class].bin) * classes.size[size_class];
    return bytes;
}

struct bin *central_bin(unsigned shard, size_t size_class) {
    return &stations[shard][size_class].bin;
}

void central_each_lock(void (*action)(struct lock *)) {
    for (unsigned shard = 0; shard < shard_count; shard++)
        for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++)
            action(&stations[shard][size_class].lock);
}

void misuse_unknown_block(const void *pointer) {
    size_t page = page_of(pointer);
    if (!page_has_leaf(page)) misuse_foreign_pointer(pointer);
    if (frame_state(page) == FRAME_UNMAPPED)
        message_stop("invalid pointer %p: foreign (not from this heap), or a double free", pointer);

    /* Only the first page of a large block has a tag. */
    size_t first = page;
    while (page_tag(first) == TAG_NONE && frame_state(first) != FRAME_UNMAPPED) first--;
    unsigned tag = page_tag(first);
    if (tag == TAG_NONE || tag == TAG_FREE || tag == TAG_CACHED || run_end(page_run(first)) <= page)
        misuse_double_free(pointer);
    if (tag == TAG_POOL || tag == TAG_ARENA)
        message_stop("invalid pointer %p: foreign, it belongs to %s", pointer,
                     tag == TAG_POOL ? "a pool" : "an arena");
    misuse_interior_pointer(pointer);
}
