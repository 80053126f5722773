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
};

static void count_in_class(tarn_class_stats *row, struct occupancy found, size_t live_blocks,
                           size_t free_blocks) {
    row->spans++;
    row->live_blocks += live_blocks;
    row->free_blocks += free_blocks;
    row->live += found.taken;
    row->pinned += found.resident - found.taken;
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

    const struct span *span = (const struct span *)run;
    unsigned tag = page_tag(run_first(run));
    tarn_class_stats *row = &walk->survey->classes[run_class(run)];
    if (run_class(run)) count_in_class(row, found, span_use(span).blocks, span->free_count);
    if (tag == TAG_LARGE && use == USE_WHOLE) count_in_class(row, found, 1, 0);
}

static void count_metadata(void *start, size_t size, void *context) {
    tarn_stats *totals = context;
    totals->mapped += size;
    totals->metadata += resident_bytes_outside((uintptr_t)start, (uintptr_t)start + size);
}

/* Which blocks are in threads' caches is unknown, but live blocks can neither fill more than their
 * size nor pin more than a span each. What is left over is there for the sake of the caches. */
static void count_thread_caches(struct survey *survey) {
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
        size_t not_pinned =
            excess_over(row->pinned, live_spans * classes.pages[size_class] * PAGE_BYTES);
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
    count_thread_caches(survey);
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
