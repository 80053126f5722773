/* The calls that lead upwards from the runtime, by which it starts and resets the layers above. */
#ifndef TARN_RUNTIME_HOOKS_H
#define TARN_RUNTIME_HOOKS_H

#include "malloc/mode.h"

/* debug/sanitizer.c */
extern INTERNAL const struct mode sanitizer_mode;

/* heap/. The world is stopped. */
void private_reset_in_child(void);

/* These two may run inside the first allocation. The first sets the debug mode, and the second the
 * sampler, if the options ask for it and no mode is set. */
void debug_start(void);
void profile_start_sampling(void);

/* These arrange for the reports at exit and the snapshots that the options ask for. They allocate,
 * and come after world_watch_forks. */
void debug_finish_starting(void);
void stats_start(void);
void profile_start(void);

#endif
