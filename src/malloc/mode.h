/* Starting the engine, and the modes that can be chosen then.
 *
 * A mode stands between the entry points and malloc/general.h. While one is set, every thread's
 * fast path sees the empty cache, so a mode costs nothing when it is off. */
#ifndef TARN_MALLOC_MODE_H
#define TARN_MALLOC_MODE_H

#include "sync/lock.h"

/* Which family of functions a call belongs to, and what else it asks for. */
enum call_flags {
    BY_MALLOC = 0,
    BY_NEW = 1,
    BY_NEW_ARRAY = 2,
    BY_UNKNOWN = 3, /* new or delete in a program that has replaced some of the operators */
    BY_MASK = 3,
    CALL_ZEROED = 4,
};

/* What `release` is told when the caller gave no size. */
#define SIZE_UNKNOWN SIZE_MAX

struct tarn_heap;
struct watch;

/* No function gets a null block, and `resize` gets no size of zero. */
struct mode {
    void *(*allocate)(size_t size, size_t alignment, unsigned flags);
    void (*release)(void *block, size_t size, unsigned flags);
    void *(*resize)(void *block, size_t size);
    size_t (*usable_size)(const void *block);
    void (*each_lock)(void (*action)(struct lock *)); /* may be NULL */

    /* Called before a private heap frees all its blocks at once. May be NULL. */
    void (*clear_heap)(struct tarn_heap *);

    /* Only the debug mode has these, which serve runtime/watch.h. `why` is a watch_end.
     * `refuse_watched` reports the free of what is no live object of that watch. */
    void (*label_watch)(struct watch *);
    void *(*allocate_watched)(struct watch *, size_t size, size_t alignment, bool zeroed);
    void (*release_watched)(struct watch *, void *object, size_t size, unsigned why);
    void (*refuse_watched)(struct watch *, void *object);
};

/* NULL for none. Constant once the engine has started. */
extern INTERNAL const struct mode *malloc_mode;

extern INTERNAL _Atomic bool engine_started;

/* In start.c, above all the layers that it starts: the one call that leads upwards. */
COLD void engine_start(void);

static inline void engine_ensure_started(void) {
    if (unlikely(!atomic_load_explicit(&engine_started, memory_order_acquire))) engine_start();
}

#endif
