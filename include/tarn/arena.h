/* Arenas: blocks are taken by moving a pointer, and freed all at once.
 *
 * Threads: calls on one arena must not overlap, unless it is `.shared`. Even then the functions
 * marked "exclusive" may overlap with no other call on it. Its children may be created, used and
 * destroyed by other threads, except while it is being rewound, reset or destroyed.
 * Time: amortised constant, unless a function says otherwise, apart from clearing and copying.
 * Failure: NULL or -1, with errno set to ENOMEM for a size that overflows or a limit that is
 * reached. No block has then changed, and the arena stays usable. */
#ifndef TARN_ARENA_H
#define TARN_ARENA_H

#include <tarn/heap.h>

#include <stdarg.h>
#include <stdint.h>

#define TARN_ARENA_ALIGNMENT 16

#if defined(__clang__)
#define TARN_ARENA_FORMAT(text, first) __attribute__((__format__(__printf__, text, first)))
#elif defined(__GNUC__)
#define TARN_ARENA_FORMAT(text, first) __attribute__((__format__(__gnu_printf__, text, first)))
#else
#define TARN_ARENA_FORMAT(text, first)
#endif

/* The next blocks will follow this one, and will be written at once. */
#ifdef __GNUC__
#define TARN_ARENA_PREFETCH(block) __builtin_prefetch((void *)((uintptr_t)(block) + 1024), 1)
#else
#define TARN_ARENA_PREFETCH(block) ((void)0)
#endif

#if defined(__cplusplus) && defined(__GNUC__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
#endif

TARN_API_BEGIN

/* The room for one cleanup. Its fields are the arena's. */
typedef struct tarn_arena_cleanup {
    struct tarn_arena_cleanup *older;
    void (*function)(void *);
    void *argument;
} tarn_arena_cleanup;

/* The part of an arena that the inline functions see. Only tarn_arena_create makes one.
 *
 * Blocks of the default alignment are taken from the low end of the free space, which thus stays
 * aligned. Blocks that need less are packed at the high end. */
typedef struct tarn_arena {
    char *low, *high;
    tarn_arena_cleanup *cleanups;
    void *wrapper[2]; /* for C++ and other bindings: null at first, and never touched again */
} tarn_arena;

/* A zeroed field means its default. */
typedef struct tarn_arena_options {
    tarn_arena *parent; /* ends this arena, at the latest, when it is reset or destroyed */
    size_t limit;       /* bytes of backing memory, with all descendants', but without `buffer` */
    const char *name;   /* lists the arena in statistics; copied, and cut to 47 bytes */
    void *buffer;       /* used first; may have any address, and must outlive the arena */
    size_t buffer_size;
    bool confined;      /* fail when `buffer` is full, instead of growing */
    tarn_heap *heap;    /* counts it against this private heap's limit too; either may end first */
    bool shared;        /* any thread may allocate, defer and cancel */
    size_t reserved[2]; /* must be zero */
} tarn_arena_options;

/* A moment in an arena's life, for tarn_arena_rewind. */
typedef struct tarn_arena_mark {
    uint64_t opaque[8];
} tarn_arena_mark;

/* Sizes are in bytes. */
typedef struct tarn_arena_stats {
    size_t used;    /* in this arena's blocks and cleanups, with their padding */
    size_t backing; /* what counts against its limit: its own runs and its descendants' */
    size_t peak;    /* the high-water mark of `backing` */
    size_t reserved[5];
} tarn_arena_stats;

/* `options` may be null. Fails with EINVAL if a reserved word is set, if `buffer_size` or
 * `confined` is set without a buffer, or if a child names another heap than the one that its parent
 * draws on. A new arena has no backing memory. */
tarn_arena *tarn_arena_create(const tarn_arena_options *options);

/* Both destroy the arena's children, run its cleanups, newest first, and then free every block.
 * A reset keeps up to 4 MiB for the next task, but not the memory of a one-off peak.
 * tarn_arena_destroy accepts NULL. Linear in the children, the cleanups and the runs. Exclusive. */
void tarn_arena_reset(tarn_arena *arena);
void tarn_arena_destroy(tarn_arena *arena);

/* The calling thread's own handle for a shared arena. It can replace the arena in every call, and
 * allocates inline, whereas the arena's handle needs a call for each block. No other thread may use
 * it, and it ends with the thread or the arena. For an arena that is not shared, returns the arena
 * itself. Never fails. */
tarn_arena *tarn_arena_local(tarn_arena *arena);

/* tarn_arena_aligned_alloc as a function of the library, for the inline ones and for bindings. */
void *tarn_arena_alloc_slowly(tarn_arena *arena, size_t alignment, size_t size);

/* A block aligned to 16 bytes. A size of 0 gives a unique block too. */
static inline void *tarn_arena_alloc(tarn_arena *arena, size_t size) {
    /* This is 0 both for 0 and on overflow, and one less than that never fits. */
    size_t rounded = (size + (TARN_ARENA_ALIGNMENT - 1)) & ~(size_t)(TARN_ARENA_ALIGNMENT - 1);
    char *block = arena->low;
    if (TARN_LIKELY(rounded - 1 < (size_t)(arena->high - block))) {
        arena->low = block + rounded;
        TARN_ARENA_PREFETCH(block);
        return block;
    }
    return tarn_arena_alloc_slowly(arena, TARN_ARENA_ALIGNMENT, size);
}

/* `alignment` is any power of two; otherwise NULL with EINVAL. Below 16 it saves padding. */
static inline void *tarn_arena_aligned_alloc(tarn_arena *arena, size_t alignment, size_t size) {
    if (alignment == TARN_ARENA_ALIGNMENT) return tarn_arena_alloc(arena, size);
    if (TARN_LIKELY(alignment - 1 < TARN_ARENA_ALIGNMENT && !(alignment & (alignment - 1)) &&
                    size - 1 < (size_t)(arena->high - arena->low))) {
        char *block = arena->high - size;
        return arena->high = block - ((uintptr_t)block & (alignment - 1));
    }
    return tarn_arena_alloc_slowly(arena, alignment, size);
}

/* A block of `count` zeroed elements, aligned to 16 bytes. */
void *tarn_arena_calloc(tarn_arena *arena, size_t count, size_t size);

/* Changes the size of a block, which may be null, from `old_size` to `size`. The newest block of
 * the default alignment grows in place while there is room, and a big buffer while the pages after
 * it are free. A block that moves is aligned to 16 bytes. Shrinking never fails. Rewinding to a
 * mark from before the call frees the result, as if it had been allocated here. */
void *tarn_arena_realloc(tarn_arena *arena, void *block, size_t old_size, size_t size);

/* Frees a block early, if it is the newest or has a run of its own, as every block above 64 KiB
 * outside the caller's buffer has. Any other stays until the arena is reset. `block` may be null,
 * and `size` is the one that was asked for. In a shared arena, here and above, the newest block is
 * the calling thread's, and may go unrecognised. */
void tarn_arena_free(tarn_arena *arena, void *block, size_t size);

/* Copies of a string, or of its first `most` bytes at most, always terminated. */
char *tarn_arena_strdup(tarn_arena *arena, const char *text);
char *tarn_arena_strndup(tarn_arena *arena, const char *text, size_t most);

/* A formatted string. If vsnprintf fails, the result is NULL with its errno. */
TARN_ARENA_FORMAT(2, 3) char *tarn_arena_printf(tarn_arena *arena, const char *format, ...);
TARN_ARENA_FORMAT(2, 0)
char *tarn_arena_vprintf(tarn_arena *arena, const char *format, va_list arguments);

/* Has `cleanup(argument)` called once, when the arena is rewound past this point, reset or
 * destroyed, while its blocks are still valid. A cleanup may allocate and defer, but must not
 * rewind, reset or destroy this arena or its ancestors, nor throw or jump. Returns 0, or -1 without
 * calling `cleanup` (with EINVAL if that is null). */
int tarn_arena_defer(tarn_arena *arena, void (*cleanup)(void *), void *argument);

/* For the next function: adds a cleanup whose function and argument are set. */
void tarn_arena_defer_slowly(tarn_arena *arena, tarn_arena_cleanup *room);

/* As tarn_arena_defer, but it cannot fail: the caller gives the room, which must last until the
 * cleanup has run. Take it from the arena before acquiring what has to be cleaned up. */
static inline void tarn_arena_defer_in(tarn_arena *arena, tarn_arena_cleanup *room,
                                       void (*cleanup)(void *), void *argument) {
    room->function = cleanup;
    room->argument = argument;
    /* A shared arena shows no free space, and a thread's handle for it is its own cleanup. */
    if (TARN_LIKELY(arena->low && (void *)arena->cleanups != (void *)arena)) {
        room->older = arena->cleanups;
        arena->cleanups = room;
    } else {
        tarn_arena_defer_slowly(arena, room);
    }
}

/* Withdraws the newest cleanup that has this function and argument, without calling it. Returns
 * whether there was one. Its room must still last as long as it would have. Linear in the cleanups
 * that are newer. */
bool tarn_arena_cancel(tarn_arena *arena, void (*cleanup)(void *), void *argument);

/* Rewinding does what a reset does, to the children, cleanups and blocks that came after the mark.
 * A mark can be used many times, until the arena is reset or rewound to an earlier one. A mark of
 * another arena, or from before a reset, stops the program with a message. Both are exclusive. */
tarn_arena_mark tarn_arena_get_mark(const tarn_arena *arena);
void tarn_arena_rewind(tarn_arena *arena, tarn_arena_mark mark);

/* `used` is approximate while other threads allocate. */
tarn_arena_stats tarn_arena_get_stats(const tarn_arena *arena);

TARN_API_END

#if defined(__cplusplus) && defined(__GNUC__)
#pragma GCC diagnostic pop
#endif

#endif
