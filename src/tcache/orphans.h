/* No hook runs for a thread that makes its cache in the last round of its destructors. But the C
 * library reuses stacks, and a later thread whose thread-local record has the same address knows
 * that the earlier one has gone. So caches are noted under that address, if there is room. */
#ifndef TARN_TCACHE_ORPHANS_H
#define TARN_TCACHE_ORPHANS_H

struct cache;

/* Notes the calling thread's first cache. Returns the one that an earlier thread at its address
 * has left, or NULL. */
struct cache *orphans_note(const void *thread, struct cache *cache);

/* The calling thread sees to its cache itself. */
void orphans_strike(const void *thread);

/* In the child of a fork, which abandons other threads' caches. */
void orphans_forget(void);

#endif
