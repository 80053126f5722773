/* Nobody can take blocks from a thread that sleeps. So what each cache could hold, its ration, is
 * charged to one budget for the process. Loans to shelves have a second one: see shelf.h. All these
 * are in bytes. */
#ifndef TARN_TCACHE_RATION_H
#define TARN_TCACHE_RATION_H

#include "base/compiler.h"

/* Counts a cache that begins or ends, with a ration of 0. The caller holds caches_lock. */
void ration_begin(void);
void ration_end(void);

bool ration_may_grow(size_t ration, size_t more);

bool ration_lends(void);

/* `total` is the cache's ration and its loan. */
bool ration_may_borrow(size_t total, size_t more);

/* Whether the budget is nearly spent, and this is far more than a fair share of it. */
bool ration_is_greedy(size_t ration);

/* Replaces `before` bytes of the ration by `after`. */
void ration_change(size_t *ration, size_t before, size_t after);
void ration_change_loan(size_t before, size_t after);

/* In the child of a fork: forgets all but its one cache, if it has any. */
void rations_keep_only(size_t caches, size_t ration, size_t loan);

#endif
