/* The snapshots that nobody asks for: at the heap's highest point, and when memory is refused. They
 * are written from inside the allocator's calls, which hold no lock at that moment. */
#ifndef TARN_PROFILE_PEAK_H
#define TARN_PROFILE_PEAK_H

#include "base/compiler.h"

/* Sets memory aside for them. Until then none is written. */
void peak_start(void);

/* A forked child has a peak of its own only once it outgrows what it inherited. */
void peak_note_fork(void);

/* Whether the sampled bytes, less those that are about to be freed, have moved far enough for
 * peak_look. That writes a snapshot if the heap is well above the last one. */
bool peak_is_due(size_t leaving);
void peak_look(size_t leaving);

static inline void peak_look_before(size_t leaving) {
    if (peak_is_due(leaving)) peak_look(leaving);
}

void peak_note_refusal(size_t size);

#endif
