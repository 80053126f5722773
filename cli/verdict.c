/* Says what grew, why the process is as big as it is, and what to do about it. */
#include "report.h"

#include <string.h>

/* Below this, memory outside the heap is just what any process needs for code and stacks. */
#define NOTABLE_OUTSIDE (32 * MIB)
/* Growth of the totals that is worth a verdict though no line explains it. */
#define NOTABLE_GROWTH (4 * MIB)
/* A line is named only if it has this share of what the verdict is about. */
#define NOTABLE_SHARE 0.05

static const char python_advice[] =
    "Python keeps small objects in arenas of its own: run it with PYTHONMALLOC=malloc to see them.";
static const char pinning_advice[] =
    "Allocate those long-lived blocks from a pool or a private heap, apart from the short-lived "
    "ones. Under tarn run --control, tarn trim PID gives back the whole free pages among them.";

static bool is_python(const snapshot *shot) {
    static const char *const names[] = {"python", "python[0-9]*", "libpython[0-9]*", NULL};
    for (size_t i = 0; i < shot->module_count; i++)
        if (text_matches(text_base_name(shot->modules[i].path), names)) return true;
    return false;
}

/* Culprits */

/* "table.c:12 (add)", or without a line "zmalloc (redis-server+0x7bc19)", and then its pool. */
static const char *line_label(const ranked_line *row) {
    const frame *at = row->line;
    const char *place = frame_short_place(at);
    const char *label = !frame_is_named(at) ? place
                        : at->file          ? text_format("%s (%s)", place, at->generic)
                                            : text_format("%s (%s)", at->generic, place);
    return row->owner ? text_format("%s in %s", label, row->owner) : label;
}

static double pinned_by(const ranked_line *row) { return row->used.pinned; }
static double live_in(const ranked_line *row) { return row->used.live; }

static const ranked_line *leader(const ranking *ranked, double (*measure)(const ranked_line *),
                                 double total) {
    const ranked_line *found = NULL;
    for (const ranked_line *row = ranked->lines; row < ranked->lines + ranked->count; row++)
        if (row->line != &frame_unknown &&
            measure(row) > (found ? measure(found) : total * NOTABLE_SHARE))
            found = row;
    return found;
}

/* A pool that has no samples is still known by its name. */
static const owner *unsampled_owner(const series_entry *entry, double least) {
    const owner *largest = entry->shot->owner_count ? entry->shot->owners : NULL;
    for (size_t i = 0; i < entry->lines.count; i++)
        if (entry->lines.lines[i].owner) return NULL;
    return largest && largest->live > least ? largest : NULL;
}

static const char *above_all(const ranked_line *row) {
    return row ? text_format(", above all those from %s", line_label(row)) : "";
}

/* One snapshot */

static const char *outside_advice(const snapshot *shot, bool mapped_files) {
    if (mapped_files)
        return "The rest is mainly mapped files and shared memory; pmap -x lists them.";
    if (is_python(shot)) return python_advice;
    return "The rest is mainly stacks, static data or the program's own mappings; pmap -x lists "
           "them.";
}

static verdict live_verdict(const series_entry *entry) {
    double live = entry->shot->totals.parts[PART_LIVE];
    const ranked_line *row = leader(&entry->lines, live_in, live);
    const owner *named = unsampled_owner(entry, row ? row->used.live : live * NOTABLE_SHARE);
    return (verdict){
        "live", "live",
        text_format("is in blocks that the program has not freed%s",
                    named ? text_format(", above all those in %s \"%s\"", named->kind, named->name)
                          : above_all(row)),
        "Free or shrink what the top lines allocate. To tell a leak from need, take a series of "
        "snapshots, or watch tarn top PID under tarn run --control.",
        named ? NULL : row};
}

static verdict size_verdict(const series_entry *entry, const char *when) {
    const moment *now = &entry->shot->totals;
    double outside = now->rss - now->heap;
    if (outside > now->heap && outside > NOTABLE_OUTSIDE)
        return (verdict){
            "outside", text_format("Mostly outside the heap%s", when),
            text_format("Tarn holds only %s of the process's %s.", size_show(now->heap).text,
                        size_show(now->rss).text),
            outside_advice(entry->shot, now->rss - now->anonymous > now->anonymous - now->heap),
            NULL};
    if (now->heap == 0)
        return (verdict){"empty", text_format("Empty%s", when), "Tarn holds no resident memory.",
                         "There is nothing to fix.", NULL};

    const ranked_line *pinning = leader(&entry->lines, pinned_by, now->parts[PART_PINNED]);
    const struct {
        double bytes;
        verdict said; /* with only the noun of its headline, and the end of its finding */
    } causes[] = {
        {now->parts[PART_LIVE], live_verdict(entry)},
        {now->parts[PART_PINNED],
         {"fragmentation", "fragmentation",
          text_format("is free but pinned by scattered live blocks%s", above_all(pinning)),
          pinning_advice, pinning}},
        {now->parts[PART_CACHED] + now->parts[PART_RETURNABLE],
         {"free", "free",
          text_format("is kept for reuse: %.0f%% is cached and %.0f%% returnable",
                      100 * now->parts[PART_CACHED] / now->heap,
                      100 * now->parts[PART_RETURNABLE] / now->heap),
          "Call tarn_trim() or malloc_trim(0) after a peak to give it back at once. Without "
          "changing the program: start it with tarn run --control, and run tarn trim PID or tarn "
          "set PID purger=on.",
          NULL}},
        {now->parts[PART_METADATA],
         {"metadata", "metadata", "is Tarn's own records",
          "That is normal for a small heap; in a large one, use fewer threads, pools or heaps.",
          NULL}},
    };
    size_t largest = 0;
    for (size_t i = 1; i < COUNT_OF(causes); i++)
        if (causes[i].bytes > causes[largest].bytes) largest = i;

    double share = causes[largest].bytes / now->heap;
    verdict said = causes[largest].said;
    said.headline =
        text_format(share >= 0.5 ? "Mostly %s%s" : "Mixed, but more %s than anything else%s",
                    said.headline, when);
    said.finding =
        text_format("%s of the heap's %s (%.0f%%) %s.", size_show(causes[largest].bytes).text,
                    size_show(now->heap).text, 100 * share, said.finding);
    if (is_python(entry->shot) && now->anonymous - now->heap > fmax(now->heap / 4, NOTABLE_GROWTH))
        said.advice = text_format("%s %s", said.advice, python_advice);
    return said;
}

/* The series */

static verdict line_growth_verdict(const line_change *top) {
    const char *phrase = trend_labels[top->trend].phrase;
    const char *advice =
        top->change.pinned > top->change.live ? pinning_advice
        : top->trend == TREND_LEVELLED
            ? "That looks like need and not like a leak. If it is too much, shrink it."
            : "Unless the program needs ever more of these blocks, free them sooner or bound them.";
    return (verdict){
        "growing", top->trend == TREND_LEVELLED || top->trend == TREND_FREED ? "Grew" : "Growing",
        text_format("%s gained %s%s in %s%s%s%s.", line_label(top->row),
                    size_show(top->change.resident).text,
                    top->change.variance > 0
                        ? text_format(" ± %s", size_show(usage_error(top->change)).text)
                        : "",
                    duration_show(top->duration_ms).text, *phrase ? ", " : "", phrase,
                    top->change.pinned > top->change.live ? "; most of that is free but pinned"
                                                          : ""),
        advice, top->row};
}

static verdict growth_verdict(const report *found) {
    const growth *changes = &found->changes;
    const snapshot *end =
        series_shot(&found->all.chosen, changes->compared[changes->compared_count - 1]);
    const moment *first = &series_shot(&found->all.chosen, changes->compared[0])->totals;
    const moment *last = &end->totals;
    size_text duration = duration_show(last->time_ms - first->time_ms);
    double held = moment_held(last) - moment_held(first);
    double outside = (last->anonymous - last->heap) - (first->anonymous - first->heap);
    double top = changes->grew_count ? changes->grew[0].change.resident : 0;

    /* A line that grew beside Python's arenas is the better lead, unless it is tiny beside them. */
    if (outside > NOTABLE_GROWTH && outside > held && top < outside * NOTABLE_SHARE)
        return (verdict){"growing_outside", "Growing outside the heap",
                         text_format("memory that is not Tarn's gained %s in %s.",
                                     size_show(outside).text, duration.text),
                         outside_advice(end, false), NULL};
    if (changes->grew_count && top >= held * NOTABLE_SHARE) {
        verdict said = line_growth_verdict(&changes->grew[0]);
        if (outside > NOTABLE_GROWTH && is_python(end))
            said.advice = text_format("%s %s", said.advice, python_advice);
        return said;
    }
    if (held > fmax(NOTABLE_GROWTH, changes->unclear_most))
        return (verdict){"growing", "Growing",
                         text_format("the heap gained %s in %s, but no one line stands out.",
                                     size_show(held).text, duration.text),
                         "Look at the callers and the pools, or let the series run for longer.",
                         NULL};
    return (verdict){
        "no_growth", "No clear growth",
        text_format(
            "what blocks hold changed by %s in %s, and any line's gain is too small to tell.",
            size_show_change(held).text, duration.text),
        changes->unclear_most > 0
            ? text_format("Sampling can hide a gain of %s: let the series run for longer, or use a "
                          "smaller --profile-sample.",
                          size_show(changes->unclear_most).text)
            : "If you suspect a slow leak, let the series run for longer.",
        NULL};
}

static void add_refusal(report *found) {
    const series *chosen = &found->all.chosen;
    for (size_t i = chosen->count; i--;) {
        const snapshot *shot = series_shot(chosen, i);
        if (shot->reason != REASON_REFUSAL) continue;
        found->verdicts[found->verdict_count++] =
            (verdict){"refused", "Memory was refused",
                      text_format("Tarn could not get %s more when the heap had %s resident.",
                                  size_show(shot->refused).text, size_show(shot->totals.heap).text),
                      text_format("%s shows that moment.", shot->file), NULL};
        return;
    }
}

void verdicts_reach(report *found) {
    const series *chosen = &found->all.chosen;
    const series_entry *last = &chosen->entries[chosen->count - 1];
    if (found->changes.compared_count)
        found->verdicts[found->verdict_count++] = growth_verdict(found);

    bool plain = found->focus == last && last->shot->reason != REASON_PEAK;
    found->verdicts[found->verdict_count++] = size_verdict(
        found->focus, plain ? "" : text_format(" %s", report_moment(found, found->focus->shot)));
    add_refusal(found);
    if (found->focus != last) {
        verdict later = size_verdict(last, text_format(" %s", report_moment(found, last->shot)));
        later.advice = "Run tarn report with --at last for more about that moment.";
        found->verdicts[found->verdict_count++] = later;
    }
}
