/* A snapshot in memory. docs/snapshot-format.md defines each member. Amounts are doubles: the
 * format keeps them exact, and their sums and differences cannot overflow. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum part { PART_LIVE, PART_PINNED, PART_CACHED, PART_RETURNABLE, PART_METADATA, PART_COUNT };

extern const struct part_label { const char *name, *meaning; } part_labels[PART_COUNT];

/* The process's totals at one time. */
typedef struct {
    double time_ms, rss, anonymous;
    double parts[PART_COUNT];
    double heap; /* the sum of the parts */
} moment;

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

typedef struct {
    uint64_t *stack;
    size_t depth;
    double live_blocks, live, resident;
} site;

typedef struct {
    uint64_t start;
    char *cells;
} map_range;

typedef struct {
    char *command; /* printable, joined by spaces */
    double pid, cell_size;
    moment totals;
    size_class *classes; /* most resident first */
    owner *owners;       /* most backing first */
    module *modules;     /* in address order */
    site *sites;
    map_range *ranges; /* in address order */
    size_t class_count, owner_count, module_count, site_count, range_count;
} snapshot;

/* Fails, naming the file and the cause, unless it is a whole and valid snapshot. */
snapshot *snapshot_read(const char *path);
void snapshot_free(snapshot *);

/* The module that holds `address`, or null. */
const module *snapshot_module_at(const snapshot *, uint64_t address);
