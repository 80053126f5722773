/* Statistics: where the memory of the process is. Keeping them costs allocation nothing.
 *
 * Threads: any function may be called from any thread, but not from a signal handler. What running
 * threads do in their caches, and in pools and arenas without locks, is counted approximately.
 * Time: apart from tarn_stats_usage and tarn_stats_metrics, each call looks at the whole heap, in
 * time proportional to its size. Threads that miss their caches wait meanwhile. */
#ifndef TARN_STATS_H
#define TARN_STATS_H

#include <tarn/api.h>

#include <stdio.h>

TARN_API_BEGIN

/* All in bytes, whether they are resident or not. */
typedef struct tarn_usage {
    size_t allocated;  /* malloc's blocks at their usable size, and all that pools, arenas and
                          private heaps have taken */
    size_t available;  /* the rest of what the heap holds */
    size_t returnable; /* the part of `available` that is whole free pages */
    size_t purged;     /* the part of `available` that has been given back from between blocks */
    size_t reserved[4];
} tarn_usage;

/* From counters, without stopping anything. Takes time in proportion to the number of threads. */
tarn_usage tarn_stats_usage(void);

/* The same, and the named pools, arenas and private heaps, as Prometheus text. Takes time in
 * proportion to the number of those and of threads. Like snprintf, it stores what fits with a zero
 * after it, and returns the length of the whole; or 0 with ENOMEM. */
size_t tarn_stats_metrics(char *buffer, size_t size);

typedef struct tarn_stats {
    /* The bytes that Tarn has in memory, and the five parts that add up to it. */
    size_t resident;
    size_t live;       /* in blocks that have not been freed, and in arenas */
    size_t pinned;     /* free, but in spans that hold live blocks */
    size_t cached;     /* free, and kept ready for threads */
    size_t returnable; /* free pages that have not been given back yet */
    size_t metadata;   /* Tarn's own records */

    size_t mapped; /* bytes of address space */

    /* The kernel's figures for the whole process, in bytes, or 0 if it does not say. */
    size_t process_resident;
    size_t process_anonymous; /* the part that no file backs */

    size_t threads;                  /* that have allocated, and not ended */
    size_t shared_lock_acquisitions; /* of locks that all threads share, ever; it wraps */
    size_t reserved[13];
} tarn_stats;

tarn_stats tarn_stats_read(void);

/* One of malloc's size classes. */
typedef struct tarn_class_stats {
    size_t size; /* of a block; 0 stands for all that are too large for a class */
    size_t spans;
    size_t live_blocks, free_blocks;
    size_t live, pinned, cached; /* its share of those parts of tarn_stats */
    size_t reserved[5];
} tarn_class_stats;

/* A pool, an arena or a private heap that has a name. */
typedef struct tarn_owner_stats {
    const char *kind; /* "pool", "arena" or "heap" */
    char name[48];
    size_t live;    /* bytes in use by the program */
    size_t backing; /* bytes taken from the heap */
    size_t reserved[5];
} tarn_owner_stats;

/* Each fills in up to `room` entries and returns how many there are, which may be more. Classes
 * come in order of size, the large blocks first, and those without spans are left out. */
size_t tarn_stats_classes(tarn_class_stats *entries, size_t room);
size_t tarn_stats_owners(tarn_owner_stats *entries, size_t room);

typedef enum tarn_stats_format { TARN_STATS_TEXT, TARN_STATS_JSON } tarn_stats_format;

/* Writes all of the above, as of one moment, and flushes the stream. Returns 0, or -1 with errno:
 * EINVAL for a null stream or an unknown format, ENOMEM, or the stream's error. */
int tarn_stats_print(FILE *stream, tarn_stats_format format);

TARN_API_END

#endif
