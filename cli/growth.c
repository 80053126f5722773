#include "growth.h"
#include "support.h"

#include <stdlib.h>

/* A report tests hundreds of lines at once. Noise passes four standard errors once in 30,000. */
#define STANDARD_ERRORS 4
/* Buffers of this size come and go in any program. */
#define LEAST_CHANGE (64 * KIB)
/* What a line pins shifts with its neighbours' blocks. By itself that is growth only if it comes to
 * this share of all that blocks hold, and to a MiB. */
#define LEAST_PINNED_SHARE 0.05
/* A line that has stopped growing ranks as if it were this much smaller. */
#define LEVELLED_WEIGHT 0.1

const struct trend_label trend_labels[TREND_COUNT] = {
    {"steady", "steadily"},           {"rose", ""},
    {"uneven", "with ups and downs"}, {"levelled", "and then levelled off"},
    {"freed", "and was then freed"},  {"fell", ""},
};

/* Choosing the snapshots */

static bool is_at_a_high(const snapshot *shot) {
    return shot->reason == REASON_PEAK || shot->reason == REASON_REFUSAL;
}

/* Snapshots that were taken because the heap was high would make every spike a trend. They serve
 * only to carry the series on where nothing else does. */
static void choose_compared(growth *found, const series *from) {
    size_t *chosen = found->compared = allocate_zeroed(from->count, sizeof(size_t)), count = 0;
    for (size_t i = 0; i < from->count; i++)
        if (!is_at_a_high(series_shot(from, i))) chosen[count++] = i;
    if (!count) return;

    size_t last = chosen[count - 1], peak = series_peak(from);
    const snapshot *end = series_shot(from, last);
    /* An exit that holds less than the snapshot before it comes after the program's teardown. */
    bool torn_down =
        count > 1 && (end->reason == REASON_EXIT || end->reason == REASON_UNKNOWN) &&
        moment_held(&end->totals) < moment_held(&series_shot(from, chosen[count - 2])->totals);
    count -= torn_down;
    if (peak > chosen[count - 1])
        chosen[count++] = peak;
    else if (torn_down && count == 1)
        chosen[count++] = last;
    found->compared_count = count > 1 ? count : 0;
}

/* One line's course */

typedef struct {
    const ranked_line **rows; /* in each snapshot, or null */
    double *times_ms;
    size_t count;
    double least_pinned;
} course;

static usage change_between(const course *line, size_t from, size_t to) {
    usage change = {0};
    if (line->rows[to]) usage_add(&change, line->rows[to]->used, 1);
    if (line->rows[from]) usage_add(&change, line->rows[from]->used, -1);
    return change;
}

static double resident_at(const course *line, size_t at) {
    return line->rows[at] ? line->rows[at]->used.resident : 0;
}

static double noise_in(usage change) { return STANDARD_ERRORS * sqrt(change.variance); }

static bool clearly_rises(const course *line, size_t from, size_t to) {
    usage change = change_between(line, from, to);
    double least = fmax(noise_in(change), LEAST_CHANGE);
    return change.resident > least && (change.live > least || change.pinned > line->least_pinned);
}

/* The snapshot from `first` to `last` with the most, or for a `sign` of -1 the least. */
static size_t extreme(const course *line, size_t first, size_t last, double sign) {
    size_t found = first;
    for (size_t at = first + 1; at <= last; at++)
        if (sign * resident_at(line, at) > sign * resident_at(line, found)) found = at;
    return found;
}

/* The shape of a clear rise from the first snapshot to `end`. */
static enum trend shape_up_to(const course *line, size_t end) {
    double rise = resident_at(line, end) - resident_at(line, 0);
    for (size_t at = 1, high = 0; at <= end; at++) {
        if (resident_at(line, at) > resident_at(line, high)) high = at;
        if (resident_at(line, high) - resident_at(line, at) > rise / 4 &&
            clearly_rises(line, at, high))
            return TREND_UNEVEN;
    }
    if (end < 2) return TREND_ROSE;
    double early = resident_at(line, end / 2) - resident_at(line, 0);
    double late = resident_at(line, end) - resident_at(line, end / 2);
    return late < rise / 16 ? TREND_LEVELLED : early < rise / 16 ? TREND_ROSE : TREND_STEADY;
}

/* Whether the line grew. If so, says how, and up to which snapshot. */
static bool course_grew(const course *line, enum trend *trend, size_t *end) {
    size_t last = line->count - 1, top = extreme(line, 0, last, 1);
    if (top < last && clearly_rises(line, 0, top) && shape_up_to(line, top) == TREND_STEADY) {
        /* One snapshot may have caught the freeing half done. */
        size_t after = extreme(line, top + 2 <= last ? top + 2 : last, last, 1);
        *trend = TREND_FREED;
        *end = top;
        if (2 * resident_at(line, after) < resident_at(line, 0) + resident_at(line, top))
            return true;
    }
    if (!clearly_rises(line, 0, last)) return false;
    *trend = shape_up_to(line, last);
    *end = last;
    return *trend != TREND_UNEVEN || clearly_rises(line, extreme(line, 0, (last - 1) / 2, 1),
                                                   extreme(line, last / 2 + 1, last, -1));
}

/* Behind a wrapper such as xmalloc, the largest caller need not be the one that grew. */
static const call_path *most_changed_path(const ranked_line *larger, const ranked_line *smaller) {
    const call_path *found = larger->paths;
    double most = 0;
    for (const call_path *path = found;
         path < larger->paths + larger->path_count && path->used.resident > most; path++) {
        double gain = path->used.resident;
        for (size_t i = 0; smaller && i < smaller->path_count; i++)
            if (call_paths_equal(path, &smaller->paths[i])) gain -= smaller->paths[i].used.resident;
        if (gain > most) most = gain, found = path;
    }
    return found;
}

static line_change change_of(const course *line, enum trend trend, size_t end) {
    size_t high = trend == TREND_FELL ? 0 : end;
    line_change change = {line->rows[high],
                          most_changed_path(line->rows[high], line->rows[end - high]),
                          change_between(line, 0, end),
                          trend,
                          line->times_ms[end] - line->times_ms[0],
                          allocate_zeroed(line->count, sizeof(double))};
    for (size_t at = 0; at < line->count; at++) change.history[at] = resident_at(line, at);
    return change;
}

static void judge(growth *found, const course *line) {
    enum trend trend;
    size_t end, last = line->count - 1;
    usage change = change_between(line, 0, last);
    if (course_grew(line, &trend, &end)) {
        found->grew = make_room(found->grew, found->grew_count, sizeof(line_change));
        found->grew[found->grew_count++] = change_of(line, trend, end);
    } else if (clearly_rises(line, last, 0)) {
        found->shrank = make_room(found->shrank, found->shrank_count, sizeof(line_change));
        found->shrank[found->shrank_count++] = change_of(line, TREND_FELL, last);
    } else if (change.resident != 0) {
        found->unclear_count++;
        found->unclear_most = fmax(found->unclear_most, noise_in(change));
    }
}

/* All lines */

typedef struct {
    const ranked_line *row;
    size_t at;
} sighting;

static int sighting_order(const void *a, const void *b) {
    return ranked_line_order(((const sighting *)a)->row, ((const sighting *)b)->row);
}

static double weight_of(const line_change *line) {
    return fabs(line->change.resident) * (line->trend == TREND_LEVELLED ? LEVELLED_WEIGHT : 1);
}

static int change_order(const void *left, const void *right) {
    const line_change *a = left, *b = right;
    int order = larger_first(weight_of(a), weight_of(b));
    return order ? order : ranked_line_order(a->row, b->row);
}

growth growth_measure(series *from) {
    growth found = {0};
    choose_compared(&found, from);
    sighting *seen = NULL;
    size_t count = 0;
    course line = {allocate_zeroed(found.compared_count, sizeof *line.rows),
                   allocate_zeroed(found.compared_count, sizeof(double)), found.compared_count,
                   MIB};
    for (size_t at = 0; at < found.compared_count; at++) {
        const series_entry *entry = series_ranked(from, found.compared[at]);
        line.times_ms[at] = entry->shot->totals.time_ms;
        line.least_pinned =
            fmax(line.least_pinned, LEAST_PINNED_SHARE * moment_held(&entry->shot->totals));
        for (size_t i = 0; i < entry->lines.count; i++) {
            if (entry->lines.lines[i].line == &frame_unknown) continue;
            seen = make_room(seen, count, sizeof *seen);
            seen[count++] = (sighting){&entry->lines.lines[i], at};
        }
    }
    if (count) qsort(seen, count, sizeof *seen, sighting_order);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (size_t at = 0; at < line.count; at++) line.rows[at] = NULL;
        for (; end < count && sighting_order(&seen[first], &seen[end]) == 0; end++)
            line.rows[seen[end].at] = seen[end].row;
        judge(&found, &line);
    }
    if (found.grew) qsort(found.grew, found.grew_count, sizeof(line_change), change_order);
    if (found.shrank) qsort(found.shrank, found.shrank_count, sizeof(line_change), change_order);
    free(seen);
    free(line.rows);
    free(line.times_ms);
    return found;
}

void growth_free(growth *found) {
    for (size_t i = 0; i < found->grew_count; i++) free(found->grew[i].history);
    for (size_t i = 0; i < found->shrank_count; i++) free(found->shrank[i].history);
    free(found->grew);
    free(found->shrank);
    free(found->compared);
}
