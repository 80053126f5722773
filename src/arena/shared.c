/* The windows of a shared arena's threads. They are part of the arena, so nothing in a thread
 * outlives it, and a window passes with its thread index to the next thread. */
#include "arena/arena.h"

#include "malloc/thread.h"
#include "meta/metadata.h"

/* A thread's windows double between these sizes, so one that allocates little holds little. */
#define LEAST_WINDOW_BYTES ((size_t)512)
#define MOST_WINDOW_BYTES (32 * KIB)

/* Nobody can take back the room in another thread's window, so one is at most this share of a
 * limit, or of a confined arena's buffer. */
enum { WINDOWS_IN_LIMIT = 512 };

/* A window is left with under this share of it unused. Larger requests go around it. */
enum { WASTED_SHARE = 4 };

struct windows *windows_create(struct arena *arena) {
    struct windows *windows = metadata_allocate(sizeof *windows, self.shard);
    if (!windows) return NULL;
    windows->arena = arena;
    for (size_t index = 0; index < THREAD_INDEX_COUNT; index++)
        store_relaxed(&windows->of_thread[index], &windows->none);
    return windows;
}

void windows_destroy(struct windows *windows) {
    for (size_t index = 0; index < load_relaxed(&windows->count); index++) {
        struct window *window = load_relaxed(&windows->of_thread[index]);
        if (window != &windows->none) metadata_free(window, sizeof(struct thread_window));
    }
    metadata_free(windows, sizeof *windows);
}

/* A thread that needed one window since the last time gets a smaller one next. */
void windows_close(struct windows *windows) {
    for (size_t index = 0; index < load_relaxed(&windows->count); index++) {
        struct window *window = load_relaxed(&windows->of_thread[index]);
        if (window == &windows->none) continue;
        window->start = window->head.low = window->head.high = window->end = NULL;
        ((struct thread_window *)window)->next_bytes /= 4;
    }
}

UNSYNCHRONISED size_t windows_room(const struct windows *windows) {
    size_t room = 0;
    for (size_t index = 0; index < load_relaxed(&windows->count); index++) {
        const volatile tarn_arena *space = &load_relaxed(&windows->of_thread[index])->head;
        room += (uintptr_t)space->high - (uintptr_t)space->low;
    }
    return room;
}

/* NULL for a thread that can have none. A window's blocks would get past the sampler. */
static struct window *own_window(struct arena *arena) {
    if (arena->sampled) return NULL;
    struct windows *windows = arena->windows;
    unsigned shard = thread_shard();
    if (!thread_index) thread_index_take();
    if (!thread_index) return NULL;
    struct window *window = arena_own_window(arena);
    if (window != &windows->none) return window;
    if (!(window = metadata_allocate(sizeof(struct thread_window), shard))) return NULL;
    ((struct thread_window *)window)->windows = windows;
    window->head.cleanups = (tarn_arena_cleanup *)window; /* see tarn_arena_defer_in */
    arena_lock(arena);
    store_relaxed(&windows->of_thread[thread_index], window);
    store_relaxed(&windows->count, max_size(load_relaxed(&windows->count), thread_index + 1));
    arena_unlock(arena);
    return window;
}

tarn_arena *tarn_arena_local(tarn_arena *handle) {
    struct arena *arena = arena_of(handle);
    int error = errno;
    struct window *window = arena->windows ? own_window(arena) : NULL;
    errno = error;
    return window ? &window->head : &arena->head;
}

struct window *windows_plan(struct arena *arena, size_t size, size_t alignment, size_t *bytes) {
    size_t limit = arena->confined ? arena->buffer_size : budget_tightest(&arena->budget);
    size_t most = min_size(limit / WINDOWS_IN_LIMIT, MOST_WINDOW_BYTES);
    if (alignment > ALIGNMENT || size > most / WASTED_SHARE) return NULL;
    struct window *window = own_window(arena);
    if (!window) return NULL;
    size_t *next = &((struct thread_window *)window)->next_bytes;
    size_t least = max_size(WASTED_SHARE * size, LEAST_WINDOW_BYTES);
    *bytes = align_up(min_size(max_size(*next, least), most), ALIGNMENT);
    *next = 2 * *bytes;
    return window;
}
