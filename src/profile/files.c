/* A process's files share a stem, which is FILE for the first process and FILE.pidPID for others:
 *
 *     STEM    at exit          STEM.peak       at the highest point
 *     STEM.N  on request       STEM.refused    when memory was refused
 *
 * A process replaces only what it wrote itself. What it finds under its stem is set aside first
 * (profile/archive.h), so FILE is always the latest run's and a restart destroys nothing. */
#include "profile/files.h"

#include "os/process.h"
#include "os/report.h"
#include "os/snapshot.h"
#include "profile/archive.h"
#include "runtime/options.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)OPTION_TEXT_SIZE <= (int)OS_PATH_SIZE, "the option fits");

static char file[OS_PATH_SIZE];
static _Atomic bool named;
static unsigned long first_process;

static struct process_files {
    unsigned long id;
    uint64_t started_us;
    bool by_pid;  /* its stem is FILE.pidPID */
    bool claimed; /* what others left under the stem has been set aside */
    bool exiting;
    unsigned written; /* numbered files */
    unsigned stride;  /* of those that are kept before the recent ones */
} own;

void files_note_process(void) {
    unsigned long id = os_process_id();
    if (own.id == id) return;
    own = (struct process_files){
        .id = id, .started_us = os_wall_microseconds(), .by_pid = id != first_process, .stride = 1};
}

void files_name(const char *path) {
    const char *first = os_environment("TARN_PROFILE_PID");
    if (!first_process)
        first_process = first && *first ? strtoul(first, NULL, 10) : os_process_id();
    named = *path;
    if (!named) return;
    files_note_process();
    own.by_pid = own.id != first_process;
    own.claimed = false, own.written = 0, own.stride = 1;
    snprintf(file, sizeof file, "%s", path);
    os_make_absolute(file);
}

bool files_are_named(void) { return named; }

bool files_are_this_process(void) { return own.id == os_process_id(); }

static void name_own(char path[ARCHIVE_PATH_SIZE], enum snapshot_reason reason, unsigned number) {
    char process[32] = "", numbered[16];
    if (own.by_pid) snprintf(process, sizeof process, ".pid%lu", own.id);
    snprintf(numbered, sizeof numbered, ".%u", number);
    snprintf(path, ARCHIVE_PATH_SIZE, "%s%s%s", file, process,
             reason == SNAPSHOT_EXIT      ? ""
             : reason == SNAPSHOT_PEAK    ? ".peak"
             : reason == SNAPSHOT_REFUSAL ? ".refused"
                                          : numbered);
}

static bool is_own(const char *path) {
    char start[128];
    snprintf(start, sizeof start, SNAPSHOT_OWN_START, own.started_us);
    return os_file_starts_with(path, start);
}

static void remove_numbered(char path[ARCHIVE_PATH_SIZE], unsigned number) {
    name_own(path, SNAPSHOT_REQUEST, number);
    if (is_own(path)) os_remove_file(path);
}

/* Half of what is kept is the most recent. The other half is spread evenly over all that came
 * before, from the first on, so that a slow leak still shows after weeks. */
static void thin_out(char path[ARCHIVE_PATH_SIZE]) {
    unsigned spread = (unsigned)options.profile_keep / 2;
    unsigned recent = (unsigned)options.profile_keep - spread;
    if (own.written <= recent) return;
    unsigned aged = own.written - recent - 1; /* counted from 0 */
    if (spread && aged / own.stride >= spread) {
        for (unsigned old = own.stride; old < aged; old += 2 * own.stride)
            remove_numbered(path, old + 1);
        own.stride *= 2;
    }
    if (!spread || aged % own.stride) remove_numbered(path, aged + 1);
}

/* Processes that run side by side may each take themselves for the first. The one that finds its
 * next name taken goes on under its pid. */
static int store(char path[ARCHIVE_PATH_SIZE], enum snapshot_reason reason,
                 const struct text *text) {
    enum { MOST_ATTEMPTS = 8 };
    int error = EEXIST;
    for (unsigned attempt = 0; error == EEXIST && attempt < MOST_ATTEMPTS; attempt++) {
        own.by_pid |= attempt > 0;
        if (!own.claimed || attempt) archive_claim(file, own.by_pid ? own.id : 0);
        own.claimed = true;
        name_own(path, reason, own.written + 1);
        error = os_write_file(path, text->bytes, text->length, is_own(path));
    }
    return error;
}

static struct text take_snapshot(enum snapshot_reason reason, size_t refused) {
    struct text text = {0};
    snapshot_write(&(struct snapshot_origin){reason, refused, own.started_us,
                                             first_process ? first_process : own.id},
                   &text);
    return text;
}

static NOINLINE void complain(const char *path, int error) {
    char line[ARCHIVE_PATH_SIZE + 128];
    int length = snprintf(line, sizeof line, "tarn: cannot write the snapshot %s: %.64s\n", path,
                          error == EINVAL ? "not a regular file" : strerror(error));
    os_write_last_words(line, (size_t)length);
}

int files_write_own(enum snapshot_reason reason, size_t refused) {
    static char path[ARCHIVE_PATH_SIZE];
    files_note_process();
    if (own.exiting) return ECANCELED;
    own.exiting = reason == SNAPSHOT_EXIT;
    name_own(path, reason, own.written + 1);
    struct text text = take_snapshot(reason, refused);
    int error = text.failed ? ENOMEM : store(path, reason, &text);
    text_release(&text);
    if (error) {
        complain(path, error);
    } else if (reason < SNAPSHOT_PEAK) {
        own.written++;
        thin_out(path);
    }
    return error;
}

struct text files_take_snapshot(void) {
    files_note_process();
    return take_snapshot(SNAPSHOT_REQUEST, 0);
}

int files_write_at(const char *path) {
    struct text text = files_take_snapshot();
    int error = text.failed ? ENOMEM : os_write_file(path, text.bytes, text.length, true);
    text_release(&text);
    return error;
}
