/* Says why the process is as big as it is, and what to do about it. */
#include "report.h"
#include "support.h"

/* Below this, memory outside the heap is just what any process needs for code and stacks. */
#define NOTABLE_OUTSIDE (32.0 * 1024 * 1024)

static double pinned_by(const ranked_line *row) { return row->used.resident - row->used.live; }
static double live_in(const ranked_line *row) { return row->used.live; }

/* ", above all those from FILE:LINE" for the line that leads by `measure`; or nothing if it has
 * little of the total, as when that is in pools and arenas. */
static const char *culprit(const ranking *ranked, double (*measure)(const ranked_line *),
                           double total) {
    const frame *leader = NULL;
    double most = total / 20;
    for (size_t i = 0; i < ranked->count; i++) {
        if (measure(&ranked->lines[i]) <= most) continue;
        most = measure(&ranked->lines[i]);
        leader = ranked->lines[i].line;
    }
    return leader ? text_format(", above all those from %s", text_base_name(leader->place)) : "";
}

static verdict outside_verdict(const moment *now) {
    bool mapped_files = now->rss - now->anonymous > now->anonymous - now->heap;
    return (verdict){"Mostly outside the heap",
                     text_format("Tarn holds only %s of the process's %s.",
                                 size_show(now->heap).text, size_show(now->rss).text),
                     mapped_files
                         ? "The rest is mainly mapped files and shared memory; pmap -x lists them."
                         : "The rest is mainly stacks, static data or the program's own mappings; "
                           "pmap -x lists them."};
}

verdict verdict_reach(const moment *now, const ranking *ranked) {
    double outside = now->rss - now->heap;
    if (outside > now->heap && outside > NOTABLE_OUTSIDE) return outside_verdict(now);
    if (now->heap == 0)
        return (verdict){"Empty", "Tarn holds no resident memory.", "There is nothing to fix."};

    const struct {
        double bytes;
        const char *name, *state, *advice;
    } causes[] = {
        {now->parts[PART_LIVE], "live",
         text_format("is in blocks that the program has not freed%s",
                     culprit(ranked, live_in, now->parts[PART_LIVE])),
         "Free or shrink what the top lines allocate; to tell a leak from need, compare two "
         "snapshots."},
        {now->parts[PART_PINNED], "fragmentation",
         text_format("is free but pinned by scattered live blocks%s",
                     culprit(ranked, pinned_by, now->parts[PART_PINNED])),
         "Allocate those long-lived blocks from a pool or a private heap, apart from the "
         "short-lived ones."},
        {now->parts[PART_CACHED] + now->parts[PART_RETURNABLE], "cached",
         "is free and kept for reuse",
         "Call tarn_trim() or malloc_trim(0) after a peak to give it back at once."},
        {now->parts[PART_METADATA], "metadata", "is Tarn's own records",
         "That is normal for a small heap; in a large one, use fewer threads, pools or heaps."},
    };
    size_t largest = 0;
    for (size_t i = 1; i < COUNT_OF(causes); i++)
        if (causes[i].bytes > causes[largest].bytes) largest = i;

    double share = causes[largest].bytes / now->heap;
    return (verdict){
        text_format(share >= 0.5 ? "Mostly %s" : "Mixed, but more %s than anything else",
                    causes[largest].name),
        text_format("%s of the heap's %s (%.0f%%) %s.", size_show(causes[largest].bytes).text,
                    size_show(now->heap).text, 100 * share, causes[largest].state),
        causes[largest].advice};
}
