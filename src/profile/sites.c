/* Estimates what each call stack holds and pins.
 *
 * A span's free memory is shared equally among its live blocks, and a sample answers for as many
 * blocks as its weight. The survey knows each class's true totals, so the estimates of a class are
 * then scaled to match them. That takes out most of the luck of sampling: a site that alone pins a
 * class gets the right figure from a single sample. */
#include "profile/snapshot.h"

#include "central/recut.h"
#include "profile/occupancy.h"
#include "profile/samples.h"

#include <inttypes.h>

/* Samples that explain less than this part of a total are not stretched to cover it. The rest goes
 * to a site without a stack. */
#define MOST_SCALE 8.0

/* Stacks are cut short if there are so many that the file would grow too large to read. */
#define FRAME_BUDGET ((size_t)1 << 20)

struct share {
    double blocks, held, pinned;
};

struct reckoning {
    struct window window;
    struct share sums[CLASS_COUNT], scales[CLASS_COUNT];
};

static void table_each(const struct table *table, void (*visit)(void *node, void *context),
                       void *context) {
    for (size_t i = 0; i < table->capacity; i++)
        for (struct table_node *node = table->buckets[i]; node; node = node->next)
            visit(node, context);
}

static size_t sample_page(const struct sample *sample) { return page_of(sample->block); }

static struct share share_of(const struct sample *sample, struct window *window) {
    const struct run *run = page_run(sample_page(sample));
    const struct span *span = (const struct span *)run;
    struct occupancy found = occupancy_of(window, run);
    double part = sample->weight;
    if (found.use == USE_SPAN)
        part /= (double)(run_class(run) ? span_use(span).blocks
                                        : (size_t)span->capacity - span->free_count);
    return (struct share){sample->weight, part * (double)found.taken,
                          part * (double)(found.resident - found.taken)};
}

static void add_to_class(void *sample, void *context) {
    struct reckoning *reckoning = context;
    struct share share = share_of(sample, &reckoning->window);
    struct share *sum = &reckoning->sums[run_class(page_run(sample_page(sample)))];
    sum->blocks += share.blocks;
    sum->held += share.held;
    sum->pinned += share.pinned;
}

static void add_to_site(void *node, void *context) {
    struct reckoning *reckoning = context;
    const struct sample *sample = node;
    const struct run *run = page_run(sample_page(sample));
    size_t size = run_use(run) == USE_SPAN ? ((struct span *)run)->block_size : run_bytes(run);
    struct share share = share_of(sample, &reckoning->window);
    struct share scale = reckoning->scales[run_class(page_run(sample_page(sample)))];
    struct estimate *estimate = &sample->site->estimate;
    estimate->blocks += share.blocks * scale.blocks;
    estimate->live += share.blocks * scale.blocks * (double)size;
    estimate->resident += share.held * scale.held + share.pinned * scale.pinned;
}

static double scale_to(size_t total, double sum) {
    return (double)total < sum * MOST_SCALE ? (double)total / sum : MOST_SCALE;
}

/* A site that pins many classes may have no sample in some, so what is pinned in those is shared
 * among the samples of the others. Returns what is still unexplained. */
static double stretch_pinned(struct reckoning *reckoning, const struct survey *survey) {
    size_t total = 0;
    double explained = 0;
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++) {
        total += survey->classes[size_class].pinned;
        explained += reckoning->sums[size_class].pinned * reckoning->scales[size_class].pinned;
    }
    double stretch = scale_to(total, explained);
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++)
        reckoning->scales[size_class].pinned *= stretch;
    return (double)total - explained * stretch;
}

/* Returns what the samples leave unexplained. Large blocks and those of private heaps, which come
 * under class 0, are of all sizes and are left as they are. */
static struct estimate choose_scales(struct reckoning *reckoning, const struct survey *survey) {
    struct estimate rest = {0};
    reckoning->scales[0] = (struct share){1, 1, 1};
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++) {
        const tarn_class_stats *row = &survey->classes[size_class];
        struct share sum = reckoning->sums[size_class];
        struct share scale = {scale_to(row->live_blocks, sum.blocks), scale_to(row->live, sum.held),
                              scale_to(row->pinned, sum.pinned)};
        reckoning->scales[size_class] = scale;
        double blocks = (double)row->live_blocks - sum.blocks * scale.blocks;
        rest.blocks += blocks;
        rest.live += blocks * (double)row->size;
        rest.resident += (double)row->live - sum.held * scale.held;
    }
    rest.resident += stretch_pinned(reckoning, survey);
    return rest;
}

static uint64_t rounded(double value) { return value > 0 ? (uint64_t)(2 * value + 1) / 2 : 0; }

static void write_site(void *node, void *text) {
    struct site *site = node;
    size_t depth = min_size(site->depth, FRAME_BUDGET / (samples.sites.count + 1) + 1);
    text_separate(text);
    text_add(text, "\n{\"stack\":[");
    for (size_t i = 0; i < depth; i++)
        text_add(text, "%s\"0x%" PRIxPTR "\"", i ? "," : "", (uintptr_t)site->frames[i]);
    text_add(text,
             "],\"samples\":%zu,\"live_blocks\":%" PRIu64 ",\"live\":%" PRIu64
             ",\"resident\":%" PRIu64 "}",
             site->samples, rounded(site->estimate.blocks), rounded(site->estimate.live),
             rounded(site->estimate.resident));
    site->estimate = (struct estimate){0};
}

void sites_write(const struct survey *survey, struct text *text) {
    text_add(text, "\"sites\":[");
    if (samples.marks) {
        struct reckoning reckoning = {0};
        table_each(&samples.blocks, add_to_class, &reckoning);
        struct site unknown = {.estimate = choose_scales(&reckoning, survey)};
        table_each(&samples.blocks, add_to_site, &reckoning);
        table_each(&samples.sites, write_site, text);
        if (rounded(unknown.estimate.resident)) write_site(&unknown, text);
    }
    text_add(text, "]");
}
