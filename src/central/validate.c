/* One walk over every span adds up what the bins and their shards ought to say. */
#include "central/state.h"

#include "central/shard.h"
#include "page/page.h"

struct sums {
    size_t shard;
    size_t span_bytes, out_bytes, sparse_bytes, spare_bytes;
    struct {
        uint32_t blocks, free_blocks, listed;
    } bins[BIN_COUNT];
};

static void validate_bits(const struct span *span) {
    size_t free_bits = 0;
    for (size_t word = 0; word * 64 < span->capacity; word++) {
        ASSERT(!(span->free_bits[word] & ~bit_range(0, min_size(span->capacity - word * 64, 64))));
        free_bits += count_bits(span->free_bits[word]);
    }
    ASSERT(free_bits == span->free_count);

    const struct survivors *survivors = span_survivors(span);
    size_t granules = span->block_size / BLOCK_ALIGNMENT;
    for (size_t at = 0; survivors && (at = next_bit(survivors->covered, at, SURVIVOR_GRANULES)) <
                                         SURVIVOR_GRANULES;
         at++)
        ASSERT(at / granules >= span->capacity || !span_is_free(span, at / granules));
    ASSERT(!survivors || span_use(span).survivors);
}

static void validate_span(struct run *run, void *context) {
    struct sums *sums = context;
    const struct span *span = (struct span *)run;
    if (!tag_is_small(page_tag(run_first(run))) || tag_shard(span_label(span)) != sums->shard)
        return;
    size_t bin = span_label(span) & TAG_BIN_MASK, bytes = run_bytes(run);
    for (size_t page = run_first(run); page < run_end(run); page++)
        ASSERT(page_run_if_tagged(page, span_tag(span, page)) == run);
    ASSERT(span->block_size == classes.size[class_of_bin(bin)]);
    ASSERT(span->capacity == min_size(span_room(span) / span->block_size, SPAN_INLINE_BLOCKS));
    ASSERT(!span_is_empty(span) && span->list != SPAN_AWAY);
    ASSERT((span->list == SPAN_FULL) == !span->free_count);
    validate_bits(span);

    sums->bins[bin].blocks += span->capacity;
    sums->bins[bin].free_blocks += span->free_count;
    sums->bins[bin].listed += span->list < SPAN_LISTS;
    sums->span_bytes += bytes;
    sums->out_bytes += span_use(span).bytes;
    if (span->list == SPANS_SPARSE) sums->sparse_bytes += bytes - span_purged_bytes(span);
    if (span->list == SPANS_SPARSE || span->list == SPANS_PURGED) {
        sums->spare_bytes += bytes;
        ASSERT(centrals[sums->shard].has_spares[bin / 64] >> bin % 64 & 1);
    }
}

/* Returns how many spans are listed. */
static size_t validate_lists(const struct bin *bin, unsigned label) {
    size_t count = 0;
    for (unsigned list = 0; list < SPAN_LISTS; list++) {
        const struct link *previous = NULL, *link = bin->spans[list].first;
        for (; link; previous = link, link = link->next, count++) {
            const struct span *span = (const struct span *)link;
            ASSERT(link->previous == previous && span->list == list && span_label(span) == label);
        }
        ASSERT(bin->spans[list].last == previous);
    }
    return count;
}

void central_validate(void) {
    for (unsigned shard = 0; shard < load_relaxed(&shards_used); shard++) {
        struct central *central = &centrals[shard];
        struct bin *bins = load_relaxed(&central->bins);
        struct sums sums = {.shard = shard};
        page_each_run(validate_span, &sums);
        ASSERT(load_relaxed(&central->span_bytes) == sums.span_bytes);
        ASSERT(load_relaxed(&central->out_bytes) == sums.out_bytes);
        ASSERT(load_relaxed(&central->sparse_bytes) == sums.sparse_bytes);
        ASSERT(load_relaxed(&central->spare_bytes) == sums.spare_bytes);
        for (unsigned bin = 0; bins && bin < BIN_COUNT; bin++) {
            ASSERT(load_relaxed(&bins[bin].blocks) == sums.bins[bin].blocks);
            ASSERT(load_relaxed(&bins[bin].free_blocks) == sums.bins[bin].free_blocks);
            ASSERT(validate_lists(&bins[bin], shard_tag(shard) + bin) == sums.bins[bin].listed);
        }
    }
}
