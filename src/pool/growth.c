#include "pool/growth.h"

#include "malloc/thread.h"
#include "meta/metadata.h"
#include "os/memory.h"
#include "page/page.h"

/* Longer spans cost fewer slow calls, and shorter ones are likelier to fall empty. One of large
 * objects is longer, so that little is lost in rounding it up to pages. */
#define SPAN_BYTES (128 * KIB)
#define LONG_SPAN_BYTES MIB
enum { SPAN_LEAST_OBJECTS = 8, SPAN_MOST_OBJECTS = SPAN_MOST_BLOCKS / 2 };

#define ALWAYS_PLAUSIBLE_BYTES (256 * MIB)

static size_t slack(const struct store *store) { return store->stride <= STREAK_MOST_STRIDE; }

static size_t blocks_in(const struct store *store, size_t bytes) {
    return excess_over(bytes, slack(store)) / store->stride;
}

static size_t bitmap_bytes(size_t blocks) { return align_up(blocks, 64) / 8; }

void growth_configure(struct store *store, struct account *account, size_t stride, size_t alignment,
                      size_t initial, size_t max_growth) {
    store->account = account;
    store->stride = stride;
    store->alignment = alignment;
    size_t least = clamp_size(LONG_SPAN_BYTES / stride, 1, SPAN_LEAST_OBJECTS);
    store->span_most = clamp_size(blocks_in(store, SPAN_BYTES), least, SPAN_MOST_OBJECTS);
    store->initial = initial ? initial : 1;
    store->max_growth = max_growth ? max_growth : store->span_most;
}

size_t growth_step(const struct store *store) {
    size_t capacity = load_relaxed(&store->capacity);
    return capacity ? min_size(capacity, store->max_growth) : store->initial;
}

/* The system overcommits span by span without end, but refuses an absurd amount in one piece. */
bool growth_is_plausible(const struct store *store, size_t blocks) {
    size_t bytes;
    if (__builtin_mul_overflow(blocks, store->stride, &bytes) || bytes > RUN_MOST_BYTES)
        return false;
    if (bytes <= ALWAYS_PLAUSIBLE_BYTES) return true;
    bytes = align_up(bytes, HUGE_PAGE_BYTES);
    void *probe = os_map(bytes, 0);
    if (probe) os_unmap(probe, bytes);
    return probe;
}

size_t growth_span_bytes(const struct store *store, size_t blocks) {
    return align_up(blocks * store->stride + slack(store), PAGE_BYTES);
}

/* Under a limit of less than a page, only that much of the page is used. */
size_t growth_plan(const struct store *store, size_t wanted) {
    const struct budget *budget = &store->account->budget;
    size_t room = budget_room(budget);
    size_t bytes = growth_span_bytes(store, min_size(wanted, store->span_most));
    size_t blocks = blocks_in(store, min_size(bytes, align_down(room, PAGE_BYTES)));
    return min_size(blocks, budget_tightest(budget) / store->stride);
}

struct span *growth_take_span(struct store *store, size_t blocks) {
    unsigned shard = thread_shard();
    size_t pages = growth_span_bytes(store, blocks) / PAGE_BYTES;
    uint64_t *bits = NULL;
    if (blocks > SPAN_INLINE_BLOCKS && !(bits = metadata_allocate(bitmap_bytes(blocks), shard)))
        return NULL;
    unsigned flags = account_bytes(store->account) < store->account->frugal_below ? PAGE_LAZY : 0;
    struct run *run = page_take(shard, pages, pages_for(store->alignment), flags);
    if (run) return span_format_part(run, store->stride, blocks, bits, store);
    if (bits) metadata_free(bits, bitmap_bytes(blocks));
    return NULL;
}

void growth_release_spans(struct list *spans) {
    if (!spans->first) return;
    for (struct link *link = spans->first; link; link = link->next) {
        struct span *span = (struct span *)link;
        if (span->capacity > SPAN_INLINE_BLOCKS)
            metadata_free(span->free_bits, bitmap_bytes(span->capacity));
    }
    spans_release_purged(spans);
    page_release_all(spans);
}
