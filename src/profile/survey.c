/* Sorts every resident byte into one of five parts. The runs tell most of it. What a thread
 * keeps ready looks taken from there, and is moved over afterwards. */
#include "profile/survey.h"

#include "central/recut.h"
#include "central/shard.h"
#include "meta/metadata.h"
#include "os/report.h"
#include "page/page.h"
#include "profile/occupancy.h"
#include "runtime/world.h"
#include "tcache/registry.h"

#include <string.h>

struct walk {
    struct survey *survey;
    struct window window;
    /* Of the runs that a class has blocks in. */
    const struct run *last_run[CLASS_COUNT];
    size_t longest_run[CLASS_COUNT];
};

static void count_in_class(struct walk *walk, size_t size_class, const struct run *run,
                           size_t blocks, size_t live, size_t pinned) {
    tarn_class_stats *row = &walk->survey->classes[size_class];
    row->spans += walk->last_run[size_class] != run;
    row->live_blocks += blocks;
    row->live += live;
    row->pinned += pinned;
    walk->last_run[size_class] = run;
    walk->longest_run[size_class] = max_size(walk->longest_run[size_class], run_bytes(run));
}

/* Each survivor takes its share of the span to its own class. The rest is for the class that the
 * span is now cut for. */
static void count_span(struct walk *walk, const struct span *span, struct occupancy found) {
    const struct survivors *survivors = span_survivors(span);
    struct span_use left = span_use(span);
    size_t live = found.taken, pinned = found.resident - found.taken;
    size_t stranded = pinned_by_survivors(span, left, pinned), shared = pinned - stranded;
    for (size_t granule = 0; left.survivors; left.survivors--, left.blocks--, granule++) {
        granule = next_bit(survivors->starts, granule, SURVIVOR_GRANULES);
        size_t size_class = block_class(span, span_base(span) + granule * BLOCK_ALIGNMENT);
        size_t size = classes.size[size_class];
        size_t own_live = live * size / max_size(left.bytes, size);
        size_t own_stranded = stranded / left.survivors, own_shared = shared / left.blocks;
        count_in_class(walk, size_class, &span->run, 1, own_live, own_stranded + own_shared);
        live -= own_live, stranded -= own_stranded, shared -= own_shared;
        left.bytes = excess_over(left.bytes, size);
    }
    count_in_class(walk, run_class(&span->run), &span->run, left.blocks, live, shared);
    walk->survey->classes[run_class(&span->run)].free_blocks += span->free_count;
}

static void count_run(struct run *run, void *context) {
    struct walk *walk = context;
    tarn_stats *totals = &walk->survey->totals;
    struct occupancy found = occupancy_of(&walk->window, run);
    enum run_use use = found.use;
    totals->mapped += run_bytes(run);
    totals->live += found.taken;
    *(use == USE_FREE     ? &totals->returnable
      : use == USE_CACHED ? &totals->cached
                          : &totals->pinned) += found.resident - found.taken;

    if (run_class(run)) count_span(walk, (const struct span *)run, found);
    if (page_tag(run_first(run)) == TAG_LARGE && use == USE_WHOLE)
        count_in_class(walk, 0, run, 1, found.taken, 0);
}

static void count_metadata(void *start, size_t size, void *context) {
    tarn_stats *totals = context;
    totals->mapped += size;
    totals->metadata += resident_bytes_outside((uintptr_t)start, (uintptr_t)start + size);
}

/* Which blocks are in threads' caches is unknown, but live blocks can neither fill more than their
 * size nor pin more than a span each. What is left over is there for the sake of the caches. */
static void count_thread_caches(const struct walk *walk) {
    struct survey *survey = walk->survey;
    size_t cached[CLASS_COUNT] = {0};
    tcaches_count(cached);
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++) {
        tarn_class_stats *row = &survey->classes[size_class];
        size_t blocks = min_size(cached[size_class], row->live_blocks);
        row->size = classes.size[size_class];
        row->live_blocks -= blocks;
        row->free_blocks += blocks;

        size_t live_spans = min_size(row->live_blocks, row->spans);
        size_t not_live = excess_over(row->live, row->live_blocks * row->size);
        size_t not_pinned = excess_over(row->pinned, live_spans * walk->longest_run[size_class]);
        row->live -= not_live;
        row->pinned -= not_pinned;
        row->cached = not_live + not_pinned;
        survey->totals.live -= not_live;
        survey->totals.pinned -= not_pinned;
        survey->totals.cached += row->cached;
    }
}

void survey_take(struct survey *survey) {
    *survey = (struct survey){0};
    tarn_stats *totals = &survey->totals;
    struct walk walk = {.survey = survey};
    page_each_run(count_run, &walk);
    metadata_each_range(count_metadata, totals);
    count_thread_caches(&walk);
    totals->resident =
        totals->live + totals->pinned + totals->cached + totals->returnable + totals->metadata;

    struct os_footprint footprint = os_footprint();
    totals->process_resident = footprint.resident;
    totals->process_anonymous = footprint.anonymous;
    totals->threads = shards_population();
    totals->shared_lock_acquisitions = world_shared_acquisitions();
}

struct owner_visitor {
    void (*visit)(const tarn_owner_stats *, void *context);
    void *context;
};

static void visit_owner(struct owner *owner, void *context) {
    const struct owner_visitor *visitor = context;
    if (!owner->name[0]) return;
    tarn_owner_stats row = {.kind = owner->kind->name};
    _Static_assert(sizeof row.name == sizeof owner->name, "names are passed on whole");
    memcpy(row.name, owner->name, sizeof row.name);
    owner->kind->measure(owner, &row.live, &row.backing);
    visitor->visit(&row, visitor->context);
}

void survey_each_owner(void (*visit)(const tarn_owner_stats *, void *context), void *context) {
    owners_each(visit_owner, &(struct owner_visitor){visit, context});
}
