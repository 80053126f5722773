/* Watched pools, arenas and private heaps. They keep no memory of their own: each object is a block
 * of the debug mode, or of a sanitizer's or Valgrind's malloc, which brings guards, a quarantine
 * and call stacks. A watch lists an owner's objects in the order of their allocation.
 *
 * Any thread may call any of these, with no lock held. Only the inline ones may be called
 * under one. */
#ifndef TARN_RUNTIME_WATCH_H
#define TARN_RUNTIME_WATCH_H

#include "malloc/mode.h"
#include "runtime/budget.h"
#include "runtime/world.h"

enum watch_kind { WATCH_POOL, WATCH_MULTIPOOL, WATCH_ARENA, WATCH_HEAP, WATCH_PROCESS };

/* Why an object ended, for the report of a later use. */
enum watch_end { END_FREE, END_RESET, END_REWIND, END_DESTROY };

struct watch {
    enum watch_kind kind;
    char name[OWNER_NAME_SIZE];
    uint32_t label; /* the debug mode's */
    size_t limit;
    struct budget *budget; /* or NULL; see watch_draw_on */
    _Atomic size_t count, bytes, peak, refusals;
    size_t borrowers; /* calls of watch_allocate_beside, which outlast watch_abandon */
    bool abandoned;
    uint64_t allocations;
    struct list entries;
};

/* Under a sanitizer the general allocator is watched too: see debug/sanitizer.c. Its watch also
 * frees and measures the blocks of private heaps, and inherits those of a released one. */
extern INTERNAL struct watch process_watch;

/* Whether an owner that is created now should be watched. Private heaps are only in one of the two
 * modes, since tarn_free takes their blocks. The option watch=0 keeps the checkers out. */
bool watch_wanted(enum watch_kind kind);

/* `name` may be NULL. `limit` bounds the sum of the objects' sizes, or is 0. NULL with ENOMEM. */
struct watch *watch_create(enum watch_kind kind, const char *name, size_t limit);

/* For a new watch: charges each object's size to a budget, which it holds for as long as it lives.
 */
void watch_draw_on(struct watch *watch, struct budget *budget);

/* Frees every object, newest first, and the watch. */
void watch_destroy(struct watch *watch);

/* Frees the watch alone, and returns how many objects outlive it. For a private heap's release. */
size_t watch_abandon(struct watch *watch);

/* `alignment` is a power of two. A size of 0 gives an object too. NULL with ENOMEM. */
void *watch_allocate(struct watch *watch, size_t size, size_t alignment, bool zeroed);

/* For realloc: allocates from the watch that lists `object`, or returns false if none does. */
bool watch_allocate_beside(const void *object, size_t size, size_t alignment, void **result);

/* Reports an object that is not a live one of this watch, or has another `size`, which may be
 * SIZE_UNKNOWN. Returns the bytes that were freed: 0 if the program's handler let such a call pass.
 * `object` is not null. */
size_t watch_free(struct watch *watch, void *object, size_t size);

/* Gives an object another size, if it is listed. Fails if a limit has no room for that. */
bool watch_resize(const void *object, size_t size);

/* Unlists an object, if it is listed, without freeing it. For free on a private heap's block. */
void watch_forget(const void *object);

/* The size of the live object of this watch that starts there, or SIZE_UNKNOWN. */
size_t watch_size_of(struct watch *watch, const void *object);

/* The budget of the watch of this kind that lists `object`, or NULL. */
struct budget *watch_budget_of(const void *object, enum watch_kind kind);

/* Visits the objects that are live now, oldest first, until `visit` returns nonzero, and returns
 * that. `visit` may allocate, free, throw or jump. */
int watch_each(struct watch *watch, int (*visit)(void *object, size_t size, void *context),
               void *context);

/* watch_rewind frees what was allocated since watch_mark, newest first, and returns its bytes. The
 * mark 0 is before everything. */
uint64_t watch_mark(struct watch *watch);
size_t watch_rewind(struct watch *watch, uint64_t mark, enum watch_end why);

/* Of the live objects. Bytes are those that were asked for. */
static inline size_t watch_count(struct watch *watch) { return load_relaxed(&watch->count); }
static inline size_t watch_bytes(struct watch *watch) { return load_relaxed(&watch->bytes); }

/* The high-water mark of the bytes. */
static inline size_t watch_peak(struct watch *watch) { return load_relaxed(&watch->peak); }

/* Nothing but metadata is locked under it. */
extern INTERNAL struct lock watch_lock;

#endif
