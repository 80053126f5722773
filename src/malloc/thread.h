/* What Tarn keeps for each thread, from its first call to after its last destructor.
 *
 * The first few dozen calls go uncached. That keeps brief threads cheap, and a thread that is first
 * seen in its last destructor, where no hook would run, from leaking a cache. */
#ifndef TARN_MALLOC_THREAD_H
#define TARN_MALLOC_THREAD_H

#include "tcache/cache.h"

enum thread_stage { THREAD_NEW, THREAD_JOINED, THREAD_ENDED };

extern INTERNAL THREAD_LOCAL struct thread {
    struct cache *fast;     /* `cache`, or the empty one when every call must take the slow path */
    struct cache *source;   /* the same for allocations, and the empty one during a vigil too */
    struct cache *cache;    /* its own, or the empty one */
    struct tarn_heap *heap; /* where tarn_heap_use has sent its malloc, or NULL */
    const _Atomic uint8_t *marks; /* these two are malloc/marks.h's */
    ptrdiff_t countdown;
    size_t fetched;      /* pages of shelvable blocks that came to it and have not left */
    size_t lowest_stock; /* since the last vigil began */
    unsigned vigil;      /* the allocations that would end it, or 0 */
    unsigned shard;
    unsigned slow_calls;
    unsigned flush_epoch;
    uint32_t reviewed_at;
    uint8_t stage;
    bool reading_clock, making_room;
} self;

/* Starts the engine if it has not started, and gives this thread a shard if it has none. Returns
 * the shard. This may allocate, so the caller holds no lock. */
void thread_join(void);
static inline unsigned thread_shard(void) {
    if (unlikely(self.stage == THREAD_NEW)) thread_join();
    return self.shard;
}

/* Every slow path calls this first, with no lock held: it creates and reviews the cache, and runs
 * the upkeep of the heap when that is due. It may allocate. */
void thread_tick(void);

/* A thread that has left many free pages behind keeps a vigil: its allocations take the slow path,
 * or light use that always hits the cache would never see the clock, and the pages would stay. It
 * ends when they have gone, or when the thread proves to be busy.
 *
 * The first is called after a slow free, and the second for each allocation during a vigil. */
void thread_consider_vigil(void);
void thread_keep_vigil(void);

/* Sets `fast` and `source` after a change to `heap`. */
void thread_choose_path(void);

/* Empties this thread's cache now, and those of the others at their next slow call. */
void threads_flush(void);

void threads_start(void);
void threads_reset_in_child(void);

#endif
