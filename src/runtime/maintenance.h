/* Keeping the heap small: by the clock, as it grows, on request, and when memory runs out. None of
 * these may be called with a lock held. */
#ifndef TARN_RUNTIME_MAINTENANCE_H
#define TARN_RUNTIME_MAINTENANCE_H

#include "page/page.h"

#include <tarn/malloc.h>

/* Gives back what has sat unused, if a period has passed. */
void maintenance_by_clock(uint32_t now);

/* Purges inside sparse spans, if the heap has grown by enough since the last look. */
void maintenance_after_growth(void);
extern INTERNAL _Atomic size_t maintenance_due_at_growth;
static inline void maintenance_by_growth(void) {
    size_t overdue = load_relaxed(&page_growth) - load_relaxed(&maintenance_due_at_growth);
    if (unlikely(overdue <= SIZE_MAX / 2)) maintenance_after_growth();
}

/* For when a busy thread has ended. If much of the heap is free space inside spans, this sends home
 * the blocks that no thread holds. Each may pin a span, and nobody may read the clock again. */
void maintenance_after_thread(void);

/* Gives back all that it can, and returns how many bytes that was. */
size_t maintenance_trim(void);

/* Call this when a run of `size` bytes was refused, counting attempts from 0, and try again for as
 * long as it returns true. It empties the caches, and then asks the program's callback. */
bool maintenance_make_room(size_t size, unsigned attempt);

void maintenance_set_callback(tarn_limit_callback *callback, void *context);

/* Starts the background thread. Allocates, and may not be called from inside malloc. */
void maintenance_start_purger(void);

#endif
