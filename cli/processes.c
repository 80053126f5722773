#include "processes.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

static bool same_process(const snapshot *a, const snapshot *b) {
    return a->pid == b->pid && a->started_us == b->started_us;
}

/* A file may be named twice, or lie beside its compressed copy. */
static bool has_copy(const series *of, const snapshot *shot) {
    for (size_t i = 0; i < of->count; i++) {
        const snapshot *other = series_shot(of, i);
        if (other->reason == shot->reason && other->site_count == shot->site_count &&
            other->totals.time_ms == shot->totals.time_ms &&
            other->totals.heap == shot->totals.heap)
            return true;
    }
    return false;
}

static double start_of(const series *process) {
    const snapshot *first = series_shot(process, 0);
    return first->started_us > 0 ? first->started_us : first->totals.time_ms * 1000;
}

/* Anonymous memory counts too, for a program whose growth lies outside the heap. */
static double size_of(const series *process) {
    double most = 0;
    for (size_t i = 0; i < process->count; i++) {
        const moment *at = &series_shot(process, i)->totals;
        if (at->heap > most) most = at->heap;
        if (at->anonymous > most) most = at->anonymous;
    }
    return most;
}

static int newest_first(const void *a, const void *b) {
    return larger_first(start_of(a), start_of(b));
}

static int largest_first(const void *a, const void *b) {
    return larger_first(size_of(a), size_of(b));
}

/* A run is a first process and its descendants. In a container every run has the same first pid,
 * so the search ends at the latest first process. `all` has the newest first. */
static size_t latest_run_length(const series *all, size_t count) {
    double first_pid = series_last(&all[0])->first_pid;
    size_t length = 0;
    while (length < count && series_last(&all[length])->first_pid == first_pid)
        if (series_last(&all[length++])->pid == first_pid) break;
    return length;
}

/* Of the large processes, the one that lived on: neither a daemon's launcher, nor a shell around
 * the program, nor a server's short-lived fork. */
static size_t main_process(const series *run, size_t count) {
    size_t chosen = 0;
    for (size_t i = 1; i < count; i++)
        if (size_of(&run[i]) > size_of(&run[chosen])) chosen = i;
    double large = size_of(&run[chosen]) / 2;
    for (size_t i = 0; i < count; i++)
        if (size_of(&run[i]) >= large &&
            series_last(&run[i])->totals.time_ms > series_last(&run[chosen])->totals.time_ms)
            chosen = i;
    return chosen;
}

static size_t process_with_pid(const series *all, size_t count, double pid) {
    for (size_t i = 0; i < count; i++)
        if (series_last(&all[i])->pid == pid) return i;
    fail("--pid: no snapshot is of process %.0f", pid);
}

static bool are_single_runs(const series *all, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (all[i].count > 1 || latest_run_length(all + i, count - i) > 1) return false;
    return count > 1;
}

processes processes_sort(const gathering *found, double pid) {
    series *all = allocate_zeroed(found->count, sizeof *all);
    size_t count = 0;
    for (size_t i = 0; i < found->count; i++) {
        size_t at = 0;
        while (at < count && !same_process(series_last(&all[at]), found->shots[i])) at++;
        count += at == count;
        if (!has_copy(&all[at], found->shots[i])) series_add(&all[at], found->shots[i]);
    }
    qsort(all, count, sizeof *all, newest_first);

    processes sorted = {.others = all};
    if (pid == 0 && !found->searched && are_single_runs(all, count)) {
        warn("the snapshots come from different processes, and are compared by their lines' names");
        while (count--) series_add(&sorted.chosen, all[count].entries[0].shot);
        return sorted;
    }
    size_t run_length = latest_run_length(all, count);
    size_t chosen = pid > 0 ? process_with_pid(all, count, pid) : main_process(all, run_length);
    if (pid == 0 && (found->searched ? run_length : count) > 1)
        warn("the snapshots come from different processes; this is about process %.0f, and --pid "
             "picks another",
             series_last(&all[chosen])->pid);
    sorted.chosen = all[chosen];
    sorted.other_count = count - 1;
    all[chosen] = all[count - 1];
    qsort(all, sorted.other_count, sizeof *all, largest_first);
    return sorted;
}
