/* `tarn top`: takes snapshots of a running process, and shows their series. */
#include "client.h"
#include "command.h"
#include "support.h"
#include "terminal.h"
#include "top_view.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_SNAPSHOTS = 40, ROWS_PRINTED = 20 };

/* A snapshot holds the process's threads up, so the wait between two is this many times as long.
 * The quickest of the last three counts, since any one may have waited for a processor. */
#define REST_FACTOR 50

static top_layout parse_flags(int count, char **arguments) {
    static const struct option options[] = {{"every", required_argument, NULL, 'e'},
                                            {"top", required_argument, NULL, 't'},
                                            {"debug-dir", required_argument, NULL, 'd'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct debuginfo_search *search = &debuginfo_search;
    search->folders = allocate_zeroed((size_t)count, sizeof *search->folders);
    top_layout layout = {.every_ms = 1000};
    failure_status = 2;
    for (int option; (option = next_option(count, arguments, options, false)) != -1;) {
        switch (option) {
        case 'e': layout.every_ms = 1000.0 * positive_value("--every"); break;
        case 't': layout.rows = (size_t)positive_value("--top"); break;
        default: search->folders[search->folder_count++] = folder_value("--debug-dir");
        }
    }
    if (count - optind > 1) fail("usage: tarn top PID [OPTION...]");
    return layout;
}

static snapshot *parse(answer got) {
    int file = memfd_create("snapshot", MFD_CLOEXEC);
    if (file < 0 || write(file, got.bytes, got.size) != (ssize_t)got.size)
        fail("cannot hold the snapshot: %s", strerror(errno));
    char *path = text_format("/proc/self/fd/%d", file);
    const char *problem;
    snapshot *shot = snapshot_read(path, &problem);
    if (!shot) fail("the process's snapshot is not usable: %s", problem);
    close(file);
    free(path);
    free(got.bytes);
    return shot;
}

static double gap_without(const series *from, size_t index) {
    return series_shot(from, index + 1)->totals.time_ms -
           series_shot(from, index - 1)->totals.time_ms;
}

/* The series stays spread over all the time that was watched. After an exec it starts anew. */
static void extend(series *watched, snapshot *shot) {
    while (watched->count && series_last(watched)->started_us != shot->started_us)
        series_remove(watched, watched->count - 1);
    series_add(watched, shot);
    if (watched->count <= MOST_SNAPSHOTS) return;
    size_t closest = 1;
    for (size_t i = 2; i + 1 < watched->count; i++)
        if (gap_without(watched, i) < gap_without(watched, closest)) closest = i;
    series_remove(watched, closest);
}

/* Returns false if the process has ended. */
static bool look(const target *process, series *watched, double *took_ms) {
    double began = terminal_now();
    answer got = client_ask(process, "snapshot");
    *took_ms = terminal_now() - began;
    if (!got.bytes) return false;
    extend(watched, parse(got));
    series_ranked(watched, watched->count - 1); /* while a container's files can be read */
    return true;
}

/* Returns false if the user has quit. */
static bool show_until_due(series *watched, top_layout layout) {
    double due = terminal_now() + layout.every_ms;
    enum terminal_event event;
    do {
        layout.height = terminal_measure().rows;
        char *view = top_view(watched, layout);
        terminal_show(view);
        free(view);
    } while ((event = terminal_wait(due)) == TERMINAL_REDRAW);
    return event == TERMINAL_TIME_IS_UP;
}

/* Returns false if the process has ended, and true if the user has quit. */
static bool show_live(const target *process, series *watched, top_layout layout, double took_ms) {
    double least_ms = layout.every_ms, earlier_ms[2] = {took_ms, took_ms};
    bool lives = true;
    if (!layout.rows) layout.rows = SIZE_MAX;
    terminal_open();
    for (; lives; lives = look(process, watched, &took_ms)) {
        double usual_ms = fmin(took_ms, fmin(earlier_ms[0], earlier_ms[1]));
        earlier_ms[1] = earlier_ms[0], earlier_ms[0] = took_ms;
        layout.every_ms = fmax(least_ms, 1000 * floor(REST_FACTOR * usual_ms / 1000));
        if (!show_until_due(watched, layout)) break;
    }
    terminal_close();
    return lives;
}

int top_command(int count, char **arguments) {
    top_layout layout = parse_flags(count, arguments);
    target process = client_target("top", arguments[optind]);
    layout.pid = process.pid;
    debuginfo_search.sysroot = target_root(&process);

    series watched = {0};
    double took_ms, due = terminal_now() + layout.every_ms;
    if (!look(&process, &watched, &took_ms)) fail("process %d has ended", process.pid);
    const char *kind = getenv("TERM");
    bool lives;
    if (isatty(STDOUT_FILENO) && !(kind && !strcmp(kind, "dumb"))) {
        lives = show_live(&process, &watched, layout, took_ms);
        if (lives) return 0;
    } else {
        while (terminal_wait(due) != TERMINAL_TIME_IS_UP) continue;
        lives = look(&process, &watched, &took_ms);
    }
    if (!layout.rows) layout.rows = ROWS_PRINTED;
    fputs(top_view(&watched, layout), stdout);
    if (!lives) puts("\nThe process has ended.");
    if (fflush(stdout) || ferror(stdout)) fail("cannot write the view: %s", strerror(errno));
    return 0;
}
