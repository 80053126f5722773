/* The modes that can be chosen when the engine starts.
 *
 * A mode stands between the entry points and malloc/general.h. While one is set, the gates of every
 * thread's cache stay shut, so a mode costs nothing when it is off. */
#ifndef TARN_MALLOC_MODE_H
#define TARN_MALLOC_MODE_H

#include "malloc/hooks.h"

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

struct watch;

/* No function gets a null block, and `resize` gets no size of zero. */
struct mode {
    void *(*allocate)(size_t size, size_t alignment, unsigned flags);
    void (*release)(void *block, size_t size, unsigned flags);
    void *(*resize)(void *block, size_t alignment, size_t size);
    bool (*resize_in_place)(void *block, size_t size);
    size_t (*usable_size)(const void *block);

    /* These may be NULL: for a mode whose blocks have exactly the size asked for, never move, and
     * lie in the engine's memory, and which has no locks. */
    size_t (*good_size)(size_t alignment, size_t size);
    void *(*defragment)(void *block);
    bool (*owns)(const void *pointer);
    void (*each_lock)(void (*action)(struct lock *));

    /* Only the debug mode has these, which serve runtime/watch.h. `why` is a watch_end.
     * `refuse_watched` reports the free of what is no live object of that watch. */
    void (*label_watch)(struct watch *);
    void *(*allocate_watched)(struct watch *, size_t size, size_t alignment, bool zeroed);
    void (*release_watched)(struct watch *, void *object, size_t size, unsigned why);
    void (*refuse_watched)(struct watch *, void *object);
};

/* NULL for none. Constant once the engine has started. */
extern INTERNAL const struct mode *malloc_mode;

#endif
