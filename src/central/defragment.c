/* Blocks only move to a span that is at least as full as their own, so none moves back, and
 * repeated passes come to rest. A span that has taken one becomes the first of its bin, so that
 * later moves and malloc fill it up before they start on another. */
#include "central/defragment.h"

#include "central/state.h"
#include "page/page.h"

/* How many spans of each list one search looks at. */
enum { SPANS_COMPARED = 8 };

static size_t taken_bytes(const struct span *span) {
    return (size_t)(span->capacity - span->free_count) * span->block_size;
}

static bool can_receive(const struct span *span, const struct span *source, size_t least) {
    return span != source && taken_bytes(span) >= least &&
           (!span->purged || page_limit_allows(pages_for(span_purged_bytes(span))));
}

/* Spans that were looked at go to the back, so that a few which cannot be emptied do not hide the
 * others. */
static struct span *find_target(struct bin *bin, const struct span *source, size_t least) {
    struct span *first = (struct span *)bin->spans[SPANS_OPEN].first, *fullest = NULL;
    if (first && can_receive(first, source, least)) return first;
    for (unsigned list = 0; list < SPAN_LISTS; list++) {
        const struct link *last = bin->spans[list].last;
        for (unsigned looks = 0; last && looks < SPANS_COMPARED; looks++) {
            struct span *span = (struct span *)bin->spans[list].first;
            if (can_receive(span, source, fullest ? taken_bytes(fullest) : least)) fullest = span;
            bin_move(bin, span, list, false);
            if (&span->run.link == last) break;
        }
    }
    return fullest;
}

/* A survivor of an earlier cut may go to any group of its former class. */
static struct span *find_target_for_survivor(struct central *central, const struct span *source,
                                             size_t size, size_t least) {
    size_t size_class = 1;
    while (classes.size[size_class] != size) size_class++;
    struct bin *bins = load_relaxed(&central->bins);
    struct span *target = find_target(&bins[size_class], source, least);
    for (size_t group = FIRST_GROUP; !target && size_class < GROUPED_CLASSES && group < GROUPS;
         group++)
        target = find_target(&bins[group * GROUPED_CLASSES + size_class], source, least);
    return target;
}

static struct span *choose_target(struct central *central, const struct span *source,
                                  const void *block) {
    size_t used = span_survivors(source) ? span_use(source).bytes : taken_bytes(source);
    if (used > run_bytes(&source->run) / 100 * DEFRAGMENT_MOST_PERCENT) return NULL;
    size_t survivor_size = span_survivor_size(source, block);
    if (survivor_size) return find_target_for_survivor(central, source, survivor_size, used);
    struct bin *bin = central_bin_of(central, source);
    bool room_for_all = load_relaxed(&bin->free_blocks) >= source->capacity;
    return room_for_all ? find_target(bin, source, taken_bytes(source)) : NULL;
}

void *central_take_from_fuller_span(const void *block) {
    const struct span *source = span_of(block);
    struct central *central = central_lock_span(source);
    struct span *target = source->list == SPAN_AWAY ? NULL : choose_target(central, source, block);
    void *taken = NULL;
    if (target) {
        central_move(central, target, SPANS_OPEN, true);
        span_refill(target);
        span_retag(target);
        bin_note_taken(central_bin_of(central, target), target, span_take(target, &taken, 1));
        add_relaxed(&central->out_bytes, target->block_size);
    }
    lock_release(&central->lock);
    return taken;
}
