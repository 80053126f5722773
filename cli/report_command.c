/* `tarn report`: reads the flags and the snapshots, and writes the results. */
#include "command.h"
#include "report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ROWS_PRINTED = 20 };

typedef struct {
    size_t rows; /* 0 if not given */
    int pid;
    enum focus_choice focus;
    bool json;
    const char *html, *pprof;
} request;

static enum focus_choice focus_value(void) {
    if (!strcasecmp(optarg, "peak")) return FOCUS_PEAK;
    if (!strcasecmp(optarg, "last") || !strcasecmp(optarg, "exit")) return FOCUS_LAST;
    fail("--at: '%s' is neither peak nor last", optarg);
}

static request parse_request(int count, char **arguments) {
    static const struct option options[] = {
        {"html", required_argument, NULL, 'w'},    {"pprof", required_argument, NULL, 'p'},
        {"json", no_argument, NULL, 'j'},          {"top", required_argument, NULL, 't'},
        {"pid", required_argument, NULL, 'i'},     {"at", required_argument, NULL, 'a'},
        {"sysroot", required_argument, NULL, 's'}, {"debug-dir", required_argument, NULL, 'd'},
        {"help", no_argument, NULL, 'h'},          {0}};
    struct debuginfo_search *search = &debuginfo_search;
    search->folders = allocate_zeroed((size_t)count, sizeof *search->folders);
    request asked = {0};
    for (int option; (option = next_option(count, arguments, options, false)) != -1;) {
        switch (option) {
        case 'w': asked.html = optarg; break;
        case 'p': asked.pprof = optarg; break;
        case 'j': asked.json = true; break;
        case 't': asked.rows = (size_t)positive_value("--top"); break;
        case 'i': asked.pid = positive_value("--pid"); break;
        case 'a': asked.focus = focus_value(); break;
        case 's': search->sysroot = folder_value("--sysroot"); break;
        default: search->folders[search->folder_count++] = folder_value("--debug-dir");
        }
    }
    if (optind == count) fail("report needs a snapshot, such as tarn run --profile FILE writes");
    if (asked.html && asked.pprof && !strcmp(asked.html, asked.pprof))
        fail("--html and --pprof both name %s", asked.html);
    return asked;
}

/* Whether it is being read or not, as when the output's name was left out before FILE*. */
static void protect_snapshots(const gathering *found, const char *output) {
    struct stat target, input;
    if (!output || stat(output, &target) || !S_ISREG(target.st_mode)) return;
    bool is_snapshot = !access(output, R_OK) && snapshot_is_likely(output);
    for (size_t i = 0; i < found->count; i++)
        is_snapshot |= stat(found->paths[i], &input) == 0 && input.st_dev == target.st_dev &&
                       input.st_ino == target.st_ino;
    if (!is_snapshot) return;
    failure_status = 2;
    fail("writing there would overwrite the snapshot %s", output);
}

static void print_json(const report *found, size_t rows) {
    json_t *all = report_json(found, rows);
    if (json_object_set_new(all, "stacks", stacks_json(found->focus))) must(NULL);
    json_dumpf(all, stdout, JSON_COMPACT); /* the caller sees an error in the stream */
    putchar('\n');
}

int report_command(int count, char **arguments) {
    failure_status = 2;
    request asked = parse_request(count, arguments);
    failure_status = 1;
    gathering gathered = gather(arguments + optind, (size_t)(count - optind));
    protect_snapshots(&gathered, asked.html);
    protect_snapshots(&gathered, asked.pprof);
    report found = report_make(processes_sort(&gathered, asked.pid), asked.focus);

    /* Files come first, so that piping the text to `head` does not lose them. */
    if (asked.html) output_write(asked.html, &found, html_write);
    if (asked.pprof) output_write(asked.pprof, &found, pprof_write);
    if (asked.json)
        print_json(&found, asked.rows ? asked.rows : SIZE_MAX);
    else
        print_report(&found, asked.rows ? asked.rows : ROWS_PRINTED, stdout);
    if (fflush(stdout) || ferror(stdout)) fail("cannot write the report: %s", strerror(errno));
    return 0;
}
