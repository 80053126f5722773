/* An arena's life: its family, its cleanups, its marks and its end. */
#include "arena/arena.h"

#include "heap/private.h"
#include "malloc/thread.h"
#include "meta/metadata.h"
#include "os/message.h"
#include "runtime/watch.h"

#include <string.h>

struct named_arena {
    struct owner owner;
    const struct arena *arena;
};

static struct arena *arena_of_sibling(struct link *link) {
    return link ? (struct arena *)((char *)link - offsetof(struct arena, sibling)) : NULL;
}

struct mark {
    const struct arena *arena;
    char *low, *high;
    tarn_arena_cleanup *cleanups;
    size_t filled;
    uint64_t resets, births;
    uint64_t serial; /* of a run, or the watch's mark */
};
_Static_assert(sizeof(struct mark) <= sizeof(tarn_arena_mark), "a mark fits in its public form");

/* Statistics. Those of the process may read a named arena while its thread changes it, so they can
 * be off by a chunk. */

UNSYNCHRONISED static void measure(const struct arena *arena, size_t *live, size_t *backing) {
    size_t unused = (uintptr_t)arena->window->head.high - (uintptr_t)arena->window->head.low;
    if (arena->windows) unused += windows_room(arena->windows);
    *live = (arena->filled > unused ? arena->filled - unused : 0) + arena->big_bytes;
    *backing = arena->chunk_bytes + arena->spare_bytes + arena->big_bytes;
    if (arena->watch) *live = *backing = watch_bytes(arena->watch);
}

static void measure_named(struct owner *owner, size_t *live, size_t *backing) {
    measure(((struct named_arena *)owner)->arena, live, backing);
}

static const struct owner_kind arena_kind = {.name = "arena", .measure = measure_named};

tarn_arena_stats tarn_arena_get_stats(const tarn_arena *head) {
    struct arena *arena = arena_of(head);
    tarn_arena_stats stats = {.backing = budget_charged(&arena->budget)};
    stats.peak = max_size(budget_peak(&arena->budget), stats.backing);
    size_t own_backing;
    arena_lock(arena);
    measure(arena, &stats.used, &own_backing);
    arena_unlock(arena);
    return stats;
}

/* Creating */

/* Of the heap that a family draws on, or NULL. */
static const struct budget *heap_budget(const struct arena *arena) {
    while (arena->parent) arena = arena->parent;
    return arena->budget.parent;
}

static void free_record(struct arena *arena) {
    if (arena->windows) windows_destroy(arena->windows);
    if (arena->owner) metadata_free(arena->owner, sizeof(struct named_arena));
    metadata_free(arena, sizeof *arena);
}

/* With the parts that the options need. NULL if there is no memory for one of them. */
static struct arena *create_record(const tarn_arena_options *options) {
    struct arena *arena = metadata_allocate(sizeof *arena, thread_shard());
    if (!arena) return NULL;
    if (options->shared) arena->windows = windows_create(arena);
    if (options->name) arena->owner = metadata_allocate(sizeof(struct named_arena), self.shard);
    if (arena->owner) ((struct named_arena *)arena->owner)->arena = arena;
    if ((arena->windows || !options->shared) && (arena->owner || !options->name)) return arena;
    free_record(arena);
    return NULL;
}

static bool are_valid(const tarn_arena_options *options) {
    if (SETS_RESERVED(options)) return false;
    if (options->parent && options->heap &&
        heap_budget(arena_of(options->parent)) != private_budget(options->heap))
        return false;
    if (!options->buffer) return !options->buffer_size && !options->confined;
    return options->buffer_size <= min_size(PTRDIFF_MAX, UINTPTR_MAX - (uintptr_t)options->buffer);
}

static void join_parent(struct arena *arena, struct arena *parent) {
    arena->parent = parent;
    struct lock *lock = record_lock(parent);
    lock_acquire(lock);
    add_relaxed(&parent->births, 1);
    arena->birth = load_relaxed(&parent->births);
    list_push_back(&parent->children, &arena->sibling);
    lock_release(lock);
}

tarn_arena *tarn_arena_create(const tarn_arena_options *options) {
    static const tarn_arena_options defaults;
    if (!options) options = &defaults;
    if (!are_valid(options)) return fail_with(EINVAL);
    struct arena *arena = create_record(options);
    if (!arena) return out_of_memory();
    size_t limit = options->limit;
    if (!options->confined && watch_wanted(WATCH_ARENA)) {
        arena->watch = watch_create(WATCH_ARENA, options->name, 0);
        if (!arena->watch) {
            free_record(arena);
            return NULL;
        }
        if (limit) limit += min_size(options->buffer_size, SIZE_MAX - limit);
    } else {
        arena->buffer = options->buffer;
        arena->buffer_size = options->buffer_size;
        arena->confined = options->confined;
        if (!arena->confined) arena->sampled = sampled_open("arena", options->name);
    }
    arena->window = arena->sampled || arena->windows ? &arena->hidden : &arena->visible;
    struct arena *parent = options->parent ? arena_of(options->parent) : NULL;
    budget_init(&arena->budget, parent ? &parent->budget : private_budget(options->heap), limit);
    arena->draws_on_heap = parent ? parent->draws_on_heap : options->heap != NULL;
    arena_open_buffer(arena);
    if (parent)
        join_parent(arena, parent);
    else if (options->heap)
        budget_join_parent(&arena->budget);
    if (options->name) owner_register(arena->owner, &arena_kind, options->name);
    return &arena->head;
}

/* Cleanups */

void tarn_arena_defer_slowly(tarn_arena *head, tarn_arena_cleanup *room) {
    struct arena *arena = arena_of(head);
    arena_lock(arena);
    room->older = arena->head.cleanups;
    arena->head.cleanups = room;
    arena_unlock(arena);
}

int tarn_arena_defer(tarn_arena *head, void (*cleanup)(void *), void *argument) {
    if (!cleanup) return fail_status(EINVAL);
    tarn_arena_cleanup *room =
        tarn_arena_aligned_alloc(head, _Alignof(tarn_arena_cleanup), sizeof *room);
    if (!room) return -1;
    tarn_arena_defer_in(head, room, cleanup, argument);
    return 0;
}

/* One that a mark may name stays in the list, without its function. */
bool tarn_arena_cancel(tarn_arena *head, void (*cleanup)(void *), void *argument) {
    struct arena *arena = arena_of(head);
    if (!cleanup) return false;
    arena_lock(arena);
    tarn_arena_cleanup **place = &arena->head.cleanups, *found;
    bool marked = false;
    for (; (found = *place); place = &found->older) {
        marked |= found == arena->marked;
        if (found->function == cleanup && found->argument == argument) break;
    }
    if (found && marked)
        found->function = NULL;
    else if (found)
        *place = found->older;
    arena_unlock(arena);
    return found;
}

/* Ending */

/* For an arena that has no children and no cleanups left. */
static void dispose(struct arena *arena) {
    if (arena->owner) owner_unregister(arena->owner);
    if (arena->watch) {
        budget_refund(&arena->budget, watch_bytes(arena->watch));
        watch_destroy(arena->watch);
    }
    arena_release_all(arena);
    sampled_close(arena->sampled);
    if (arena->parent) {
        struct lock *lock = record_lock(arena->parent);
        lock_acquire(lock);
        list_remove(&arena->parent->children, &arena->sibling);
        lock_release(lock);
    } else if (arena->draws_on_heap) {
        budget_leave_parent(&arena->budget);
    }
    free_record(arena);
}

static void begin_unwinding(struct arena *arena) {
    if (arena->unwinding)
        message_stop("a cleanup of the arena %p rewinds, resets or destroys it, or an ancestor",
                     (void *)arena);
    arena->unwinding = true;
}

/* Ends the children that came after `births` and runs the cleanups that came after `kept`, and also
 * those that these cleanups add. It loops, so a family may be of any depth. */
static void unwind(struct arena *top, uint64_t births, const tarn_arena_cleanup *kept) {
    begin_unwinding(top);
    for (struct arena *arena = top;;) {
        struct arena *child = arena_of_sibling(arena->children.last);
        tarn_arena_cleanup *cleanup = arena->head.cleanups;
        if (child && (arena != top || child->birth > births)) {
            begin_unwinding(child);
            arena = child;
        } else if (cleanup && cleanup != kept) {
            arena->head.cleanups = cleanup->older;
            if (cleanup == arena->marked) arena->marked = cleanup->older;
            if (cleanup->function) cleanup->function(cleanup->argument);
        } else if (arena != top) {
            struct arena *parent = arena->parent;
            dispose(arena);
            arena = parent;
        } else {
            break;
        }
    }
    top->unwinding = false;
    if (top->windows) windows_close(top->windows);
}

static void rewind_watch(struct arena *arena, uint64_t mark, enum watch_end why) {
    budget_refund(&arena->budget, watch_rewind(arena->watch, mark, why));
}

void tarn_arena_reset(tarn_arena *head) {
    struct arena *arena = arena_of(head);
    unwind(arena, 0, NULL);
    arena->resets++;
    if (arena->watch) rewind_watch(arena, 0, END_RESET);
    arena_start_over(arena);
}

void tarn_arena_destroy(tarn_arena *head) {
    if (!head) return;
    unwind(arena_of(head), 0, NULL);
    dispose(arena_of(head));
}

/* Marks */

tarn_arena_mark tarn_arena_get_mark(const tarn_arena *head) {
    struct arena *arena = arena_of(head);
    arena->marked = arena->head.cleanups;
    if (arena->windows) windows_close(arena->windows);
    struct mark mark = {.arena = arena,
                        .low = arena->window->head.low,
                        .high = arena->window->head.high,
                        .cleanups = arena->head.cleanups,
                        .filled = arena->filled,
                        .resets = arena->resets,
                        .births = load_relaxed(&arena->births),
                        .serial = arena->watch ? watch_mark(arena->watch) : arena->serial};
    tarn_arena_mark result = {0};
    memcpy(&result, &mark, sizeof mark);
    return result;
}

static COLD _Noreturn void misuse_mark(const struct arena *arena, const char *fault) {
    message_stop("tarn_arena_rewind: invalid mark for the arena %p: %s", (const void *)arena,
                 fault);
}

/* A mark that an earlier rewind has passed is refused if its cleanup or its chunk is gone.
 * Otherwise it is harmless: all that it frees came after it. */
void tarn_arena_rewind(tarn_arena *head, tarn_arena_mark opaque) {
    static const char passed[] = "the arena has been rewound to an earlier one";
    struct arena *arena = arena_of(head);
    struct mark mark;
    memcpy(&mark, &opaque, sizeof mark);
    if (mark.arena != arena) misuse_mark(arena, "it belongs to another arena");
    if (mark.resets != arena->resets) misuse_mark(arena, "the arena has been reset since");
    for (tarn_arena_cleanup *next = arena->head.cleanups; next != mark.cleanups; next = next->older)
        if (!next) misuse_mark(arena, passed);

    unwind(arena, mark.births, mark.cleanups);
    if (arena->watch) {
        rewind_watch(arena, mark.serial, END_REWIND);
        return;
    }
    if (arena->serial != mark.serial) arena_drop_runs(arena, mark.serial);
    if ((uintptr_t)mark.low < (uintptr_t)arena->window->start ||
        (uintptr_t)mark.high > (uintptr_t)arena->window->end)
        misuse_mark(arena, passed);
    arena->window->head.low = mark.low;
    arena->window->head.high = mark.high;
    arena->filled = mark.filled;
}
