/* `tarn report`: reads the snapshots, ranks their source lines and writes the results. */
#include "report.h"
#include "command.h"
#include "support.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    char **files;
    size_t file_count, rows;
    const char *html, *pprof;
} request;

static void protect_inputs(const request *asked, const char *output) {
    struct stat target, input;
    if (!output || stat(output, &target)) return;
    for (size_t i = 0; i < asked->file_count; i++)
        if (stat(asked->files[i], &input) == 0 && input.st_dev == target.st_dev &&
            input.st_ino == target.st_ino)
            fail("writing %s would overwrite the snapshot %s", output, asked->files[i]);
}

static request parse_request(int count, char **arguments) {
    static const struct option options[] = {{"html", required_argument, NULL, 'w'},
                                            {"pprof", required_argument, NULL, 'p'},
                                            {"top", required_argument, NULL, 't'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    request asked = {.rows = 20};
    for (int option; (option = next_option(count, arguments, options, false)) != -1;) {
        if (option == 'w') asked.html = optarg;
        if (option == 'p') asked.pprof = optarg;
        if (option == 't') asked.rows = (size_t)parse_positive(optarg);
        if (!asked.rows) fail("--top: '%s' is not a whole number above 0", optarg);
    }
    asked.files = arguments + optind;
    asked.file_count = (size_t)(count - optind);
    if (!asked.file_count) fail("report needs a snapshot, such as tarn run --profile FILE writes");
    if (asked.html && asked.pprof && !strcmp(asked.html, asked.pprof))
        fail("--html and --pprof both name %s", asked.html);
    protect_inputs(&asked, asked.html);
    protect_inputs(&asked, asked.pprof);
    return asked;
}

/* Keeps the moments in order of time, and equal ones in the order given. */
static size_t insert_moment(report *found, moment added) {
    size_t at = found->moment_count++;
    for (; at > 0 && found->moments[at - 1].time_ms > added.time_ms; at--)
        found->moments[at] = found->moments[at - 1];
    found->moments[at] = added;
    return at;
}

/* Orders by time, since a shell expands FILE* to FILE FILE.1 FILE.10 FILE.2. Of the snapshots
 * between the earliest and the latest, only the totals are kept. */
static report analyse(char **files, size_t count) {
    report found = {.moments = allocate_zeroed(count, sizeof(moment))};
    snapshot *earliest = snapshot_read(files[0]), *latest = earliest;
    insert_moment(&found, earliest->totals);
    bool mixed = false;
    for (size_t i = 1; i < count; i++) {
        snapshot *shot = snapshot_read(files[i]), *dropped = shot;
        mixed |= shot->pid != latest->pid;
        size_t at = insert_moment(&found, shot->totals);
        if (at == 0 || at == i) {
            snapshot **end = at == 0 ? &earliest : &latest;
            dropped = *end;
            *end = shot;
        }
        if (dropped != earliest && dropped != latest) snapshot_free(dropped);
    }
    if (mixed) warn("the snapshots come from different processes");

    found.latest = (traced_snapshot){latest, symbols_trace(latest)};
    found.lines = ranking_make(&found.latest, NULL);
    found.conclusion = verdict_reach(&latest->totals, &found.lines);
    if (count > 1) {
        traced_snapshot before = {earliest, symbols_trace(earliest)};
        found.growth = ranking_make(&found.latest, &before);
    }
    return found;
}

int report_command(int count, char **arguments) {
    failure_status = 2;
    request asked = parse_request(count, arguments);
    failure_status = 1;
    report found = analyse(asked.files, asked.file_count);

    /* Files come first, so that piping the text to `head` does not lose them. */
    if (asked.html) output_write(asked.html, &found, html_write);
    if (asked.pprof) output_write(asked.pprof, &found, pprof_write);
    print_report(&found, asked.rows, stdout);
    if (fflush(stdout) || ferror(stdout)) fail("cannot write the report: %s", strerror(errno));
    return 0;
}
