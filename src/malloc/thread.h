/* What Tarn keeps for each thread, from its first call to after its last destructor.
 *
 * By default there is no background thread, so the program's threads must see time pass, even one
 * that always hits its cache. Each allocation therefore runs down a countdown, at whose end the
 * thread reads the clock. The countdown is a quarter of what the thread has allocated since it last
 * paused, so light use reads the clock at every call and a busy loop seldom. */
#ifndef TARN_MALLOC_THREAD_H
#define TARN_MALLOC_THREAD_H

#include "malloc/hooks.h"
#include "tcache/tcache.h"

enum thread_stage { THREAD_NEW, THREAD_JOINED, THREAD_ENDED };

extern INTERNAL THREAD_LOCAL struct thread {
    struct tcache *cache;   /* its own, or no_tcache */
    ptrdiff_t countdown;    /* while it has no cache: see thread_countdown */
    ptrdiff_t counted_from; /* what it was last set to */
    ptrdiff_t burst;        /* what has been counted since the thread last paused */
    ptrdiff_t until_sample; /* in bytes; see malloc/hooks.h */
    ptrdiff_t until_guard;  /* the same */
    struct tarn_heap *heap; /* where tarn_heap_use has sent its malloc, or NULL */
    uintptr_t site;         /* of the allocation in progress: see central/sites.h; or 0 */
    size_t growth_seen;
    unsigned shard;
    unsigned slow_calls, slow_frees;
    uint32_t read_at, reviewed_at;
    uint8_t stage;
    bool reading_clock, making_room, is_first;
    bool refused; /* see tarn_process_refused */
} self;

/* In units of 16 bytes. It is never negative between two calls. A hit finds it in the cache, since
 * a store to a thread-local variable would hold up the next call's load of another. */
ALWAYS_INLINE ptrdiff_t *thread_countdown(void) {
    return self.cache == &no_tcache ? &self.countdown : &self.cache->countdown;
}

/* What an allocation of a class takes off the countdown. */
ALWAYS_INLINE ptrdiff_t countdown_cost(size_t size) { return (ptrdiff_t)granules_of(size); }

/* Counts an allocation that the hit has not served. Returns whether the sampler is to see it, after
 * which thread_rearm follows. No lock is held, and this may allocate. */
bool thread_countdown_ends(void);
ALWAYS_INLINE bool thread_count(size_t size) {
    ptrdiff_t *countdown = thread_countdown();
    if (*countdown >= 0) *countdown -= countdown_cost(size <= SMALL_MOST ? size : 0);
    return unlikely(*countdown < 0) && thread_countdown_ends();
}
void thread_rearm(void);

/* Starts the engine if it has not started, and gives this thread a shard if it has none. Returns
 * the shard. This may allocate, so the caller holds no lock. */
void thread_join(void);
static inline unsigned thread_shard(void) {
    if (unlikely(self.stage == THREAD_NEW)) thread_join();
    return self.shard;
}

/* Every slow path calls this with no lock held, and from outside the cache. It creates and reviews
 * the cache, and runs the heap's maintenance when that is due. It may allocate. */
void thread_tick(void);

/* The same after a slow free of about `size` bytes. */
void thread_tick_after_free(size_t size);

/* This thread's cache, which it is now inside; or NULL if this call has to do without. */
struct tcache *thread_reopen_cache(void);
ALWAYS_INLINE struct tcache *thread_enter_cache(void) {
    struct tcache *cache = self.cache;
    if (likely(asymmetric_enter(&cache->lock))) return cache;
    asymmetric_leave(&cache->lock);
    return cache == &no_tcache ? NULL : thread_reopen_cache();
}

/* Call this after a change to `heap` or to the mode. */
void thread_choose_path(void);

/* For the thread with which a process begins, or a forked child. Its end is when the background
 * thread starts to ask whether it has been left alone. May allocate. */
void thread_become_first(void);
extern INTERNAL _Atomic bool first_thread_ended;

void threads_start(void);
void threads_reset_in_child(void);

#endif
