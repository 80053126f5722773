#include "pool/growth.h"

#include "malloc/thread.h"
#include "meta/metadata.h"
#include "os/memory.h"
#include "page/page.h"
#include "pool/slice.h"

/* Longer spans cost fewer slow calls, and shorter ones are likelier to fall empty. One of large
 * objects is longer, so that little is lost in rounding it up to pages. */
#define SPAN_BYTES (128 * KIB)
#define LONG_SPAN_BYTES MIB
enum { SPAN_LEAST_OBJECTS = 8, SPAN_MOST_OBJECTS = POOL_SPAN_MOST_BLOCKS - 1 };

#define ALWAYS_PLAUSIBLE_BYTES (256 * MIB)

static size_t slack(const struct slab_list *slabs) { return slabs->stride <= STREAK_MOST_STRIDE; }

static size_t blocks_in(const struct slab_list *slabs, size_t bytes) {
    return excess_over(bytes, slack(slabs)) / slabs->stride;
}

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

void growth_configure_slices(struct slab_list *slices, struct account *account) {
    growth_configure(slices, account, SLICE_BYTES, SLICE_BYTES, PAGE_SLICES, PAGE_SLICES);
    slices->span_most = PAGE_SLICES;
    account->slices = slices;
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
    size_t room = account_room(slabs->account);
    size_t bytes = growth_span_bytes(slabs, min_size(wanted, slabs->span_most));
    size_t blocks = blocks_in(slabs, min_size(bytes, align_down(room, PAGE_BYTES)));
    blocks = min_size(blocks, POOL_SPAN_MOST_BLOCKS);
    return min_size(blocks, budget_tightest(budget) / slabs->stride);
}

/* What a span needs beside its record: the records of its slices, a long bitmap, or nothing. */
static size_t annex_bytes(const struct slab_list *slabs, size_t blocks) {
    if (slab_list_has_slices(slabs)) return SLICE_RECORDS_BYTES;
    return blocks > SPAN_INLINE_BLOCKS ? bitmap_bytes(blocks) : 0;
}

struct span *growth_take_span(struct slab_list *slabs, size_t blocks) {
    unsigned shard = thread_shard();
    size_t pages = growth_span_bytes(slabs, blocks) / PAGE_BYTES,
           bytes = annex_bytes(slabs, blocks);
    void *annex = bytes ? metadata_allocate(bytes, shard) : NULL;
    if (bytes && !annex) return NULL;
    unsigned flags = account_bytes(slabs->account) < slabs->account->frugal_below ? PAGE_LAZY : 0;
    struct run *run = page_take(shard, pages, pages_for(slabs->alignment), flags);
    if (!run) {
        if (annex) metadata_free(annex, bytes);
        return NULL;
    }
    bool sliced = slab_list_has_slices(slabs);
    struct span *span = span_format_part(run, slabs->stride, blocks, sliced ? NULL : annex, slabs);
    if (sliced) slice_set_records(span, annex);
    return span;
}

void growth_release_spans(struct list *spans) {

    for (struct span *span = (struct span *)spans->first; span; span = span_after(span)) {
        size_t bytes = annex_bytes(span->owner, span->capacity);
        if (slab_list_has_slices(span->owner))
            metadata_free(slice_records(span), bytes);
        else if (bytes)
            metadata_free(span->free_bits, bytes);
    }
    spans_release_purged(spans);
    page_release_all(spans);
}
