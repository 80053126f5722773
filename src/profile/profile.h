/* The profiler, as malloc sees it. */
#ifndef TARN_PROFILE_PROFILE_H
#define TARN_PROFILE_PROFILE_H

#include "malloc/mode.h"
#include "profile/snapshot.h"
#include "runtime/hooks.h"

extern INTERNAL const struct sampler profiler;

/* The mean number of bytes between two candidates for a sample. It may change at any time. */
extern INTERNAL _Atomic size_t profiler_gap;

/* Writes a snapshot from inside one of the allocator's calls, if `claim(size)` agrees, and returns
 * whether it did. Calls of `claim` do not overlap. Needs little stack, and leaves errno alone. */
bool profile_write_in_passing(enum snapshot_reason reason, bool (*claim)(size_t size), size_t size);

/* A snapshot that goes to no file. The caller holds no lock, and releases it. */
struct text profile_take_snapshot(void);

#endif
