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
 * (runtime/sampled.h) hides its free space from the inline paths, and numbers its blocks too. */
#ifndef TARN_ARENA_ARENA_H
#define TARN_ARENA_ARENA_H

#include "runtime/budget.h"
#include "runtime/sampled.h"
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

struct arena {
    tarn_arena head;
    tarn_arena *space; /* has `low` and `high`: it is `head`, or `hidden` if the arena is sampled */
    char *start, *end;
    size_t filled; /* what is used of the older chunks, and all of the newest */
    size_t big_bytes;
    struct list chunks, bigs; /* the newest last */
    uint64_t serial;          /* of the newest run */
    uint64_t resets;

    /* Chunks that are kept warm, the next one last; and the sizes that decide how many are. */
    struct list spares;
    size_t chunk_bytes, spare_bytes, peak_bytes, last_peak_bytes;

    char *buffer;
    size_t buffer_size;
    bool confined, unwinding;
    struct watch *watch;
    struct sampled_owner *sampled;
    tarn_arena hidden;
    struct budget budget;

    struct list children; /* the newest last; under the arena's record_lock */
    _Atomic uint64_t births;
    struct arena *parent;
    struct link sibling;
    uint64_t birth;

    struct owner owner; /* registered only if there is a name */
};
_Static_assert(sizeof(struct arena) <= 512, "records come in powers of two");

static inline struct arena *arena_of(const tarn_arena *head) { return (struct arena *)head; }

/* Makes the caller's buffer, or nothing, the free space of an arena without chunks. */
void arena_open_buffer(struct arena *arena);

/* Gives up the runs that came after `serial`, and makes the newest chunk left the current one. The
 * caller then sets the free space. */
void arena_drop_runs(struct arena *arena, uint64_t serial);

/* Ends a task: gives up all runs, but for the spares that the next task is likely to need. */
void arena_start_over(struct arena *arena);

void arena_release_spares(struct arena *arena, size_t kept_bytes);

#endif
