/* The calls that lead upwards from the runtime, by which it starts and resets the layers above. */
#ifndef TARN_RUNTIME_HOOKS_H
#define TARN_RUNTIME_HOOKS_H

#include "malloc/mode.h"

/* debug/sanitizer.c */
extern INTERNAL const struct mode sanitizer_mode;

/* heap/. The world is stopped. */
void private_reset_in_child(void);

/* These two may run inside the first allocation. The first sets the debug mode, and the second the
 * sampler, if the options ask for it and no mode is set. The second runs again when they change. */
void debug_start(void);
void profile_start_sampling(void);

/* These arrange for the reports at exit and the snapshots that the options ask for. They allocate,
 * and come after world_watch_forks. */
void debug_finish_starting(void);
void stats_start(void);
void profile_start(void);

/* profile/, for a change of options. The first two may fail, and come before it. The third follows
 * a change of `profile`, and allocates. */
bool profile_prepare_sampling(void);
bool profile_catch_signal(int number);
void profile_name_files(void);

/* For the background thread. Writes the snapshot that a signal or the timer has asked for, and
 * returns the milliseconds until the next is due, or `patience` if that is less. */
unsigned profile_write_due(unsigned patience);

/* profile/control.c. control_listen opens the socket unless it is open, and returns 0 or an error
 * number. control_serve, for the background thread, does what can be done for clients and then
 * waits for them, that long at most. It returns false at once if `control` is off. */
void control_watch_forks(void);
int control_listen(void);
void control_close(void);
bool control_serve(unsigned milliseconds);

#endif
