/* What Tarn keeps for each thread, from its first call to after its last destructor.
 *
 * The first few dozen calls go uncached. That keeps brief threads cheap, and a thread that is first
 * seen in its last destructor, where no hook would run, from leaking a cache. */
#ifndef TARN_HEAP_THREAD_H
#define TARN_HEAP_THREAD_H

#include "heap/cache.h"

enum thread_stage { THREAD_NEW, THREAD_JOINED, THREAD_ENDED };

extern INTERNAL THREAD_LOCAL struct thread {
    struct cache *fast;     /* `cache`, or the empty one when every call must take the slow path */
    struct cache *cache;    /* its own, or the empty one */
    struct tarn_heap *heap; /* where tarn_heap_use has sent its malloc, or NULL */
    const _Atomic uint8_t *marks; /* these two are heap/marks.h's */
    ptrdiff_t countdown;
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
void thread_tend(void);

/* Sets `fast` after a change to `heap`. */
void thread_choose_path(void);

/* Empties this thread's cache now, and those of the others at their next slow call. */
void threads_flush(void);

void threads_start(void);
void threads_reset_in_child(void);

#endif
