/* The functions of <tarn/stats.h>, and the summary at exit. */
#include <tarn/stats.h>

#include "base/failure.h"
#include "central/central.h"
#include "malloc/mode.h"
#include "os/report.h"
#include "page/page.h"
#include "profile/profile.h"
#include "profile/survey.h"
#include "runtime/options.h"
#include "runtime/world.h"
#include "tcache/registry.h"

#include <errno.h>

tarn_usage tarn_stats_usage(void) {
    engine_ensure_started();
    size_t cached[CLASS_COUNT] = {0}, cached_large = tcaches_count(cached) * PAGE_BYTES;
    struct central_counts spans = central_counts();
    size_t in_spans = excess_over(spans.spans, spans.out) + tcaches_large_slack();
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++)
        in_spans += cached[size_class] * classes.size[size_class];

    struct page_counts pages = page_counts();
    size_t returnable = cached_large + pages.dirty * PAGE_BYTES;
    return (tarn_usage){.allocated = excess_over(pages.taken * PAGE_BYTES, in_spans + cached_large),
                        .available = in_spans + returnable,
                        .returnable = returnable,
                        .purged = min_size((pages.taken - pages.held) * PAGE_BYTES, in_spans)};
}

static void survey_now(struct survey *survey) {
    world_stop();
    survey_take(survey);
    world_resume();
}

tarn_stats tarn_stats_read(void) {
    struct survey survey;
    survey_now(&survey);
    return survey.totals;
}

size_t tarn_stats_classes(tarn_class_stats *entries, size_t room) {
    struct survey survey;
    survey_now(&survey);
    size_t count = 0;
    for (size_t size_class = 0; size_class < CLASS_COUNT; size_class = class_after(size_class))
        if (survey.classes[size_class].spans && count++ < room)
            entries[count - 1] = survey.classes[size_class];
    return count;
}

struct owner_list {
    tarn_owner_stats *entries;
    size_t room, count;
};

static void list_owner(const tarn_owner_stats *row, void *context) {
    struct owner_list *list = context;
    if (list->count < list->room) list->entries[list->count] = *row;
    list->count++;
}

size_t tarn_stats_owners(tarn_owner_stats *entries, size_t room) {
    struct owner_list list = {entries, room, 0};
    world_stop();
    survey_each_owner(list_owner, &list);
    world_resume();
    return list.count;
}

/* A summary leaves out the classes that hold less than a fiftieth of the heap. */
static struct text describe(tarn_stats_format format, bool summary) {
    struct survey survey;
    struct text text = {0};
    world_stop();
    survey_take(&survey);
    if (format == TARN_STATS_TEXT) {
        survey_write_text(&survey, &text, summary ? survey.totals.resident / 50 : 0);
    } else {
        text_add(&text, "{");
        survey_write_json(&survey, &text);
        text_add(&text, "}\n");
    }
    world_resume();
    return text;
}

/* The stream is written once the world runs again: its lock may be held by a thread in malloc. */
int tarn_stats_print(FILE *stream, tarn_stats_format format) {
    if (!stream || (format != TARN_STATS_TEXT && format != TARN_STATS_JSON))
        return fail_status(EINVAL);
    struct text text = describe(format, false);
    if (text.failed) errno = ENOMEM;
    bool written = !text.failed && fwrite(text.bytes, 1, text.length, stream) == text.length &&
                   fflush(stream) == 0;
    text_release(&text);
    return written ? 0 : -1;
}

void stats_start(void) {
    if (options.stats) os_keep_error_stream();
}

__attribute__((destructor(101))) static void print_summary(void) {
    if (!options.stats || world_is_stuck_at_exit()) return;
    struct text text = describe(TARN_STATS_TEXT, true);
    os_write_last_words(text.bytes, text.length);
    text_release(&text);
}
