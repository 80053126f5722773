/* A snapshot, as docs/snapshot-format.md describes it. */
#ifndef TARN_PROFILE_SNAPSHOT_H
#define TARN_PROFILE_SNAPSHOT_H

#include "profile/survey.h"

/* Stops the world for a while. The caller holds none of the heap's locks. */
void snapshot_write(struct text *text);

/* Its members `sites` and `map`. The world is stopped. */
void sites_write(const struct survey *survey, struct text *text);
void heap_map_write(struct text *text);

#endif
