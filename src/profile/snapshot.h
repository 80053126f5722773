/* A snapshot, as docs/snapshot-format.md describes it. */
#ifndef TARN_PROFILE_SNAPSHOT_H
#define TARN_PROFILE_SNAPSHOT_H

#include "profile/survey.h"

#include <inttypes.h>

enum snapshot_reason {
    SNAPSHOT_REQUEST,
    SNAPSHOT_SIGNAL,
    SNAPSHOT_TIMER,
    SNAPSHOT_PEAK,
    SNAPSHOT_REFUSAL,
    SNAPSHOT_EXIT
};

/* Who writes a snapshot, and why. */
struct snapshot_origin {
    enum snapshot_reason reason;
    size_t refused; /* the size of the request, for SNAPSHOT_REFUSAL */
    uint64_t started_us;
    unsigned long first_process;
};

/* Every snapshot starts with the first of these. Those of one process go on with the second, a
 * format that takes its `started_us`. */
#define SNAPSHOT_START "{\"format\":\"tarn-snapshot\","
#define SNAPSHOT_OWN_START SNAPSHOT_START "\"version\":1,\"started_us\":%" PRIu64 ","

/* Stops the world for a while. The caller holds none of the heap's locks. */
void snapshot_write(const struct snapshot_origin *origin, struct text *text);

/* Its members `sites` and `map`. The world is stopped. */
void sites_write(const struct survey *survey, struct text *text);
void heap_map_write(struct text *text);

#endif
