/* Tarn's one thread, which serves the purger, the timed and signalled snapshots and the control
 * socket. It exists only while an option needs it, and never outlives the program's threads. */
#ifndef TARN_RUNTIME_BACKGROUND_H
#define TARN_RUNTIME_BACKGROUND_H

#include "runtime/options.h"

/* Held while the options change, and while the thread decides whether to go on. It comes after
 * os_forks_hold, and before every other lock. */
extern INTERNAL struct lock background_lock;

bool background_is_needed(const struct options *by);

/* Starts the thread unless it runs. The caller holds background_lock. Allocates. */
bool background_ensure(void);

/* Has the thread look at its jobs soon. Safe in a signal handler. */
void background_wake(void);

/* Starts what the options ask for. Comes last, since its fork handler needs the others'. */
void background_start(void);

#endif
