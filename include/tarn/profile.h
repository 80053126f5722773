/* Snapshots of the heap, for `tarn report`. They name source lines if the profiler is on, as
 * the options `profile` and `control` make it.
 *
 * Threads: any function may be called from any thread, but not from a signal handler. */
#ifndef TARN_PROFILE_H
#define TARN_PROFILE_H

#include <tarn/api.h>

TARN_API_BEGIN

/* Whether allocations are being sampled. */
bool tarn_profile_active(void);

/* Writes a snapshot to `path`, or with NULL to the profiler's next numbered file. Takes time in
 * proportion to the size of the heap, and up to 32 KiB of stack.
 *
 * Returns 0, or -1 with errno and the file as it was: EINVAL if there is no path or it names
 * something other than a regular file, ENOMEM, or the error of the file system. */
int tarn_profile_write(const char *path);

TARN_API_END

#endif
