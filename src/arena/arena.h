/* An arena is a stack of chunks, of which only the newest has free space, and a list of big blocks
 * that have a run each. Nothing is stored in either but the program's blocks and its cleanups.
 *
 *     start                low                high                 end
 *     v                    v                  v                    v
 *     | 16-aligned blocks  |       free       |   packed blocks    |
 *
 * The caller's buffer stands in for a chunk at the bottom of the stack. Runs and children are
 * numbered as they come, so that a mark can tell which came after it.
 *
 * A watched arena (runtime/watch.h) has no runs and never any free space. A sampled one
 * (runtime/sampled.h) hides its free space from the inline paths, and numbers its blocks too.
 *
 * A shared arena hides it as well, and keeps it under a lock. Each thread cuts a window out of it,
 * and takes blocks from that in the same way and with no lock. A mark closes the windows, so that
 * whatever comes after it is cut after it too. Runs come and go with no lock held. */
#ifndef TARN_ARENA_ARENA_H
#define TARN_ARENA_ARENA_H

#include "runtime/budget.h"
#include "runtime/sampled.h"
#include "runtime/thread_index.h"
#include "runtime/world.h"

#include <tarn/arena.h>

/* The record of a chunk or a big block. Only the first page is tagged. */
struct piece {
    struct run run;
    uint64_t left_to_large_runs[4];
    struct arena *arena;
    uint64_t serial;
    bool big;
};
_Static_assert(sizeof(struct piece) <= RUN_RECORD_SIZE, "a piece fits in the record of its run");

#define ALIGNMENT ((size_t)TARN_ARENA_ALIGNMENT)

/* A stretch of memory, of which `head` has the free part. All zeroes has no room. */
struct window {
    tarn_arena head;
    char *start, *end;
};

/* A shared arena's, by thread index. A thread without a window has `none`. */
struct windows {
    _Atomic(struct window *) of_thread[THREAD_INDEX_COUNT];
    struct window none;
    struct arena *arena;
    _Atomic size_t count; /* one more than the highest index that has a window */
};

/* Also the handle that tarn_arena_local gives, so it starts as an arena does. No two share a cache
 * line. */
struct thread_window {
    _Alignas(CACHE_LINE) struct window window;
    struct windows *windows;
    size_t next_bytes;
};

struct arena {
    union {
        tarn_arena head;
        struct window visible;
    };
    struct windows *windows; /* NULL unless it is shared */
    struct window *window;   /* the newest chunk: `visible`, or `hidden` */
    size_t filled;           /* what is used of the older chunks, and all of the newest */
    size_t big_bytes;
    struct list chunks, bigs; /* the newest last */
    uint64_t serial;          /* of the newest run */
    uint64_t resets;
    tarn_arena_cleanup *marked; /* no mark names a newer cleanup than this */

    /* Chunks that are kept warm, the next one last; and the sizes that decide how many are. */
    struct list spares;
    size_t chunk_bytes, spare_bytes, peak_bytes, last_peak_bytes;

    char *buffer;
    size_t buffer_size;
    bool confined, unwinding;
    bool draws_on_heap; /* itself or through an ancestor */
    struct watch *watch;
    struct sampled_owner *sampled;
    struct window hidden;
    struct budget budget;

    struct list children; /* the newest last; under the arena's record_lock */
    _Atomic uint64_t births;
    struct arena *parent;
    struct link sibling;
    uint64_t birth;

    struct owner *owner; /* NULL unless it has a name */
};
_Static_assert(sizeof(struct arena) <= 512, "records come in powers of two");

_Static_assert(offsetof(struct arena, windows) == offsetof(struct thread_window, windows),
               "either handle leads to the windows");

/* Of either kind of handle. */
static inline struct windows *windows_of(const tarn_arena *handle) {
    return *(struct windows *const *)((const char *)handle + offsetof(struct arena, windows));
}

static inline struct arena *arena_of(const tarn_arena *handle) {
    return unlikely(windows_of(handle)) ? windows_of(handle)->arena : (struct arena *)handle;
}

/* For a shared arena's free space, lists and cleanups. Nothing is locked under it. */
static inline void arena_lock(struct arena *arena) {
    if (unlikely(arena->windows)) lock_acquire(record_lock(arena));
}

static inline void arena_unlock(struct arena *arena) {
    if (unlikely(arena->windows)) lock_release(record_lock(arena));
}

static inline size_t window_room(const struct window *window) {
    return (uintptr_t)window->head.high - (uintptr_t)window->head.low;
}

static inline void window_set(struct window *window, char *start, size_t size) {
    window->start = window->head.low = start;
    window->end = window->head.high = start + size;
}

/* A block of at least one byte, or NULL if there is no room. */
static inline void *window_take(struct window *window, size_t size, size_t alignment) {
    tarn_arena *space = &window->head;
    size_t room = window_room(window);
    if (size > room) return NULL;
    if (alignment < ALIGNMENT) {
        char *block = space->high - size;
        return space->high = block - ((uintptr_t)block & (alignment - 1));
    }
    size_t skipped = -(uintptr_t)space->low & (alignment - 1), rounded = align_up(size, ALIGNMENT);
    if (skipped > room || rounded > room - skipped) return NULL;
    char *block = space->low + skipped;
    space->low = block + rounded;
    return block;
}

/* The window that this thread may change with no lock. */
static inline struct window *arena_own_window(const struct arena *arena) {
    return arena->windows ? load_relaxed(&arena->windows->of_thread[thread_index]) : arena->window;
}

/* shared.c */

struct windows *windows_create(struct arena *arena);
void windows_destroy(struct windows *windows);

/* Leaves no thread any room. No other thread is using the arena. */
void windows_close(struct windows *windows);

/* The room in all of them, which may be stale. */
size_t windows_room(const struct windows *windows);

/* This thread's window with the size that it should have next; or NULL if the request is better
 * served without. The caller holds no lock. */
struct window *windows_plan(struct arena *arena, size_t size, size_t alignment, size_t *bytes);

/* blocks.c */

/* Makes the caller's buffer, or nothing, the free space of an arena without chunks. */
void arena_open_buffer(struct arena *arena);

/* Gives up the runs that came after `serial`, and makes the newest chunk left the current one. The
 * caller then sets the free space. */
void arena_drop_runs(struct arena *arena, uint64_t serial);

/* Ends a task: gives up all runs, but for the spares that the next task is likely to need. */
void arena_start_over(struct arena *arena);

/* Gives up every run, for the end of the arena. */
void arena_release_all(struct arena *arena);

/* Checks every invariant. Only in the checked build, while no other thread is using the arena. */
void arena_validate(const struct arena *arena);

#endif
