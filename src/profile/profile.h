/* How start.c starts the statistics and the profiler. */
#ifndef TARN_PROFILE_PROFILE_H
#define TARN_PROFILE_PROFILE_H

#include "malloc/mode.h"

extern INTERNAL const struct mode profiling_mode;

/* Sets the profiler's mode, if the options ask for it and no other mode is set. */
void profile_choose_mode(void);

/* These arrange for the summary and the snapshots that the options ask for. They allocate, and come
 * after world_watch_forks. */
void stats_start(void);
void profile_start(void);

#endif
