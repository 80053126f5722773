/* A snapshot in memory. docs/snapshot-format.md defines each member. Amounts are doubles: the
 * format keeps them exact, and their sums and differences cannot overflow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum part { PART_LIVE, PART_PINNED, PART_CACHED, PART_RETURNABLE, PART_METADATA, PART_COUNT };

extern const struct part_label { const char *name, *meaning; } part_labels[PART_COUNT];

/* Why a snapshot was written. The names are those of the format. */
enum reason {
    REASON_UNKNOWN,
    REASON_REQUEST,
    REASON_SIGNAL,
    REASON_TIMER,
    REASON_PEAK,
    REASON_REFUSAL,
    REASON_EXIT,
    REASON_COUNT
};

extern const char *const reason_names[REASON_COUNT];

/* The process's totals at one time. */
typedef struct {
    double time_ms, rss, anonymous;
    double parts[PART_COUNT];
    double heap; /* the sum of the parts */
} moment;

/* What the program's blocks keep resident. The rest of the heap comes and goes with caches. */
static inline double moment_held(const moment *at) {
    return at->parts[PART_LIVE] + at->parts[PART_PINNED];
}

typedef struct {
    double size, spans, live_blocks, live, pinned, cached;
} size_class;

typedef struct {
    char *kind, *name; /* printable */
    double live, backing;
} owner;

typedef struct {
    char *path; /* raw bytes */
    char *build_id;
    uint64_t bias, start, end;
} module;

/* What some blocks amount to. The members of two such add up. */
typedef struct {
    double resident, live, pinned; /* the first is the sum of the others */
    double allocated;              /* the blocks' size, whether it is resident or not */
    double blocks;
    double variance; /* of `resident`, from sampling */
} usage;

typedef struct {
    uint64_t *stack;
    size_t depth;
    bool truncated; /* the outermost frames are missing */
    char *owner;    /* printable, as in `pool "nodes"`; null for malloc */
    usage used;
} site;

typedef struct {
    uint64_t start;
    char *cells;
} map_range;

typedef struct {
    char *file;    /* printable */
    char *command; /* printable, joined by spaces */
    double pid, first_pid;
    double started_us; /* 0 if unknown. With `pid`, it tells one process from all others */
    enum reason reason;
    double refused; /* the size of the request, for REASON_REFUSAL */
    bool debugging; /* the process runs in the debug mode */
    double cell_size;
    moment totals;
    size_class *classes; /* most resident first */
    owner *owners;       /* most backing first */
    module *modules;     /* in address order */
    site *sites;
    map_range *ranges; /* in address order */
    size_t class_count, owner_count, module_count, site_count, range_count;
} snapshot;

/* Returns a whole and valid snapshot, or null and a sentence that names the file and the cause. The
 * file may be a pipe, and may be compressed with gzip. */
snapshot *snapshot_read(const char *path, const char **problem);
/* Whether the file starts as a snapshot does, which is far cheaper to find out. */
bool snapshot_is_likely(const char *path);
void snapshot_free(snapshot *);

/* A sentence without its full stop, for a snapshot that has no sites. */
const char *snapshot_why_no_sites(const snapshot *);

/* The module that holds `address`, or null. */
const module *snapshot_module_at(const snapshot *, uint64_t address);
