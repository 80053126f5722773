/* Estimates what each call stack holds and pins, and how far off that may be.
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

/* Class 0 has all that is in no span of malloc's: large blocks, and those of owners. */
struct reckoning {
    struct window window;
    struct sample *by_class[CLASS_COUNT];
    struct share sums[CLASS_COUNT], scales[CLASS_COUNT];
    double stretch; /* of all that classes pin */
};

static void table_each(const struct table *table, void (*visit)(void *node, void *context),
                       void *context) {
    for (size_t i = 0; i < table->capacity; i++)
        for (struct table_node *node = table->buckets[i]; node; node = node->next)
            visit(node, context);
}

/* One sample */

/* An arena's blocks share their run with no record of them, as do a multipool's larger ones. */
static const struct run *run_of(const struct sample *sample) {
    size_t page = page_of(sample->block);
    return !sample->owner || page_tag(page) == TAG_POOL ? page_run(page) : NULL;
}

static bool is_span(enum run_use use) { return use == USE_SPAN || use == USE_POOL; }

static size_t class_of_sample(const struct sample *sample) {
    const struct run *run = run_of(sample);
    return run && run_class(run) ? block_class((const struct span *)run, sample->block) : 0;
}

static size_t size_of(const struct sample *sample) {
    const struct run *run = run_of(sample);
    if (!run) return sample->size;
    if (run_class(run)) return classes.size[class_of_sample(sample)];
    return is_span(run_use(run)) ? ((const struct span *)run)->block_size : run_bytes(run);
}

/* A pool without a lock may be in use meanwhile. */
UNSYNCHRONISED static struct span_use use_of(const struct span *span) {
    if (run_class(&span->run)) return span_use(span);
    size_t blocks = excess_over(span->capacity, span->free_count);
    return (struct span_use){.blocks = blocks, .bytes = blocks * span->block_size};
}

static struct share share_of(const struct sample *sample, struct window *window) {
    const struct run *run = run_of(sample);
    uintptr_t start = (uintptr_t)sample->block;
    double part = sample->weight;
    if (!run)
        return (struct share){
            part, part * (double)resident_bytes(window, start, start + sample->size), 0};
    struct occupancy found = occupancy_of(window, run);
    struct share share = {part, part * (double)found.taken,
                          part * (double)(found.resident - found.taken)};
    if (!is_span(found.use)) return share;

    /* A span that was cut again has blocks of several sizes. */
    const struct span *span = (const struct span *)run;
    struct span_use use = use_of(span);
    double stranded = part * (double)pinned_by_survivors(span, use, found.resident - found.taken);
    size_t size = size_of(sample);
    share.held *= (double)size / (double)max_size(use.bytes, size);
    share.pinned = (share.pinned - stranded) / (double)max_size(use.blocks, 1);
    if (use.survivors && span_survivor_size(span, sample->block))
        share.pinned += stranded / (double)use.survivors;
    return share;
}

/* The kernel is asked about a huge page at a time, so samples are first put beside those that share
 * one. The lists are empty between snapshots. */
enum { NEIGHBOURHOODS = 2048 };
static struct sample *neighbours[NEIGHBOURHOODS];

static void add_to_neighbours(void *node, void *unused) {
    (void)unused;
    struct sample *sample = node;
    struct sample **list = &neighbours[(uintptr_t)sample->block / HUGE_PAGE_BYTES % NEIGHBOURHOODS];
    sample->next = *list;
    *list = sample;
}

static void add_to_class(struct reckoning *reckoning, struct sample *sample) {
    size_t size_class = class_of_sample(sample);
    sample->share = share_of(sample, &reckoning->window);
    sample->next = reckoning->by_class[size_class];
    reckoning->by_class[size_class] = sample;
    reckoning->sums[size_class].blocks += sample->share.blocks;
    reckoning->sums[size_class].held += sample->share.held;
    reckoning->sums[size_class].pinned += sample->share.pinned;
}

static void sort_into_classes(struct reckoning *reckoning) {
    table_each(&samples.blocks, add_to_neighbours, NULL);
    for (struct sample **list = neighbours; list < neighbours + NEIGHBOURHOODS; list++) {
        for (struct sample *sample; (sample = *list);) {
            *list = sample->next;
            add_to_class(reckoning, sample);
        }
    }
}

/* Scaling */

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
    reckoning->stretch = scale_to(total, explained);
    return (double)total - explained * reckoning->stretch;
}

/* Returns what the samples leave unexplained. The blocks of class 0 are of all sizes, and are left
 * as they are. */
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
        rest.allocated += blocks * (double)row->size;
        rest.held += (double)row->live - sum.held * scale.held;
    }
    rest.pinned = stretch_pinned(reckoning, survey);
    return rest;
}

/* Sites */

/* A sample of weight w was picked with a chance of 1/w, so what it adds has a variance of its
 * square times 1 - 1/w (Horvitz and Thompson). Scaling a class to its total leaves a site with a
 * share p of it only (1 - p)^2 of its own variance, and gives it p^2 of the others'. Those include
 * the sites that have no sample at all, for which one more sample stands. */
static void add_class_to_sites(struct reckoning *reckoning, size_t size_class) {
    struct share scale = reckoning->scales[size_class];
    double stretch = size_class ? reckoning->stretch : 1, total = 0, variance = 0, count = 0;
    for (struct sample *sample = reckoning->by_class[size_class]; sample; sample = sample->next) {
        struct share share = {sample->share.blocks * scale.blocks, sample->share.held * scale.held,
                              sample->share.pinned * scale.pinned};
        struct estimate *estimate = &sample->site->estimate;
        estimate->blocks += share.blocks;
        estimate->allocated += share.blocks * (double)size_of(sample);
        estimate->held += share.held;
        estimate->pinned += share.pinned * stretch;
        estimate->guessed += share.pinned * (stretch - 1);

        double resident = share.held + share.pinned;
        double own =
            resident * resident * (share.blocks > 1 ? 1 - 1 / share.blocks : 1 - share.blocks);
        estimate->in_class += resident;
        estimate->variance_in_class += own;
        total += resident, variance += own, count++;
    }
    bool matched = size_class && scale.held < MOST_SCALE && total > 0;
    for (struct sample *sample = reckoning->by_class[size_class]; sample; sample = sample->next) {
        struct estimate *estimate = &sample->site->estimate;
        double p = matched ? estimate->in_class / total : 0, own = estimate->variance_in_class;
        estimate->variance += (1 - p) * (1 - p) * own + p * p * (variance - own + variance / count);
        estimate->in_class = estimate->variance_in_class = 0;
    }
}

static uint64_t rounded(double value) { return value > 0 ? (uint64_t)(2 * value + 1) / 2 : 0; }

/* Bit by bit, since the library does without libm. */
static uint64_t square_root(double value) {
    uint64_t root = 0;
    for (uint64_t bit = (uint64_t)1 << 52; bit; bit >>= 1)
        if ((double)(root + bit) * (double)(root + bit) <= value) root += bit;
    return root;
}

static void write_site(void *node, void *text) {
    struct site *site = node;
    struct estimate *found = &site->estimate;
    size_t depth = min_size(min_size(site->depth, SITE_MOST_FRAMES),
                            FRAME_BUDGET / (samples.sites.count + 1) + 1);
    text_separate(text);
    text_add(text, "\n{\"stack\":[");
    for (size_t i = 0; i < depth; i++)
        text_add(text, "%s\"0x%" PRIxPTR "\"", i ? "," : "", (uintptr_t)site->frames[i]);
    text_add(text, "],%s", depth < site->depth ? "\"truncated\":true," : "");
    if (site->label.kind) {
        text_add(text, "\"owner\":{\"kind\":\"%s\",\"name\":", site->label.kind);
        text_add_quoted(text, site->label.name);
        text_add(text, "},");
    }
    text_add(text,
             "\"samples\":%zu,\"live_blocks\":%" PRIu64 ",\"live\":%" PRIu64
             ",\"resident\":%" PRIu64 ",\"pinned\":%" PRIu64 ",\"error\":%" PRIu64 "}",
             site->samples, rounded(found->blocks), rounded(found->allocated),
             rounded(found->held) + rounded(found->pinned), rounded(found->pinned),
             square_root(found->variance + found->guessed * found->guessed));
    *found = (struct estimate){0};
}

void sites_write(const struct survey *survey, struct text *text) {
    text_add(text, "\"sites\":[");
    if (samples.marks) {
        struct reckoning reckoning = {0};
        sort_into_classes(&reckoning);
        struct site unknown = {.estimate = choose_scales(&reckoning, survey)};
        for (size_t size_class = 0; size_class < CLASS_COUNT; size_class++)
            add_class_to_sites(&reckoning, size_class);
        table_each(&samples.sites, write_site, text);
        if (rounded(unknown.estimate.held + unknown.estimate.pinned)) write_site(&unknown, text);
    }
    text_add(text, "]");
}
