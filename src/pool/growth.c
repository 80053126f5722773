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

static size_t slack(const struct slab_list *slabs) { return slabs->stride <= STREAK_MOST_STRIDE; }

static size_t blocks_in(const struct slab_list *slabs, size_t bytes) {
    return excess_over(bytes, slack(slabs)) / slabs->stride;
}

static size_t bitmap_bytes(size_t blocks) { return align_up(blocks, 64) / 8; }

void growth_configure(struct slab_list *slabs, struct account *account, size_t stride,
                      size_t alignment, size_t initial, size_t max_growth) {
    slabs->account = account;
    slabs->stride = stride;
    slabs->alignment = alignment;
    size_t least = clamp_size(LONG_SPAN_BYTES / stride, 1, SPAN_LEAST_OBJECTS);
    slabs->span_most = clamp_size(blocks_in(slabs, SPAN_BYTES), least, SPAN_MOST_OBJECTS);
    slabs->initial = initial ? initial : 1;
    slabs->max_growth = max_growth ? max_growth : slabs->span_most;
}

size_t growth_step(const struct slab_list *slabs) {
    size_t capacity = load_relaxed(&slabs->capacity);
    return capacity ? min_size(capacity, slabs->max_growth) : slabs->initial;
}

/* The system overcommits span by span without end, but refuses an absurd amount in one piece. */
bool growth_is_plausible(const struct slab_list *slabs, size_t blocks) {
    size_t bytes;
    if (__builtin_mul_overflow(blocks, slabs->stride, &bytes) || bytes > RUN_MOST_BYTES)
        return false;
    if (bytes <= ALWAYS_PLAUSIBLE_BYTES) return true;
    bytes = align_up(bytes, HUGE_PAGE_BYTES);
    void *probe = os_map(bytes, 0);
    if (probe) os_unmap(probe, bytes);
    return probe;
}

size_t growth_span_bytes(const struct slab_list *slabs, size_t blocks) {
    return align_up(blocks * slabs->stride + slack(slabs), PAGE_BYTES);
}

/* Under a limit of less than a page, only that much of the page is used. */
size_t growth_plan(const struct slab_list *slabs, size_t wanted) {
    const struct budget *budget = &slabs->account->budget;
    size_t room = budget_room(budget);
    size_t bytes = growth_span_bytes(slabs, min_size(wanted, slabs->span_most));
    size_t blocks = blocks_in(slabs, min_size(bytes, align_down(room, PAGE_BYTES)));
    return min_size(blocks, budget_tightest(budget) / slabs->stride);
}

struct span *growth_take_span(struct slab_list *slabs, size_t blocks) {
    unsigned shard = thread_shard();
    size_t pages = growth_span_bytes(slabs, blocks) / PAGE_BYTES;
    uint64_t *bits = NULL;
    if (blocks > SPAN_INLINE_BLOCKS && !(bits = metadata_allocate(bitmap_bytes(blocks), shard)))
        return NULL;
    unsigned flags = account_bytes(slabs->account) < slabs->account->frugal_below ? PAGE_LAZY : 0;
    struct run *run = page_take(shard, pages, pages_for(slabs->alignment), flags);
    if (run) return span_format_part(run, slabs->stride, blocks, bits, slabs);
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
