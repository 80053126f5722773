/* All the locks at once, for fork and for a consistent look at the heap; and the list of the pools,
 * arenas and private heaps that such a look must know of.
 *
 * sync/lock.h gives the order of locks. Those of a mode and of the sampler come right after
 * world_lock, and a thread holds the locks of one owner at a time. */
#ifndef TARN_RUNTIME_WORLD_H
#define TARN_RUNTIME_WORLD_H

#include "base/list.h"
#include "sync/lock.h"

extern INTERNAL struct lock world_lock;

/* Takes every lock. The thread can go on allocating, and these calls nest. */
void world_stop(void);
void world_resume(void);

/* Checks every structure of the engine. Only in the checked build, while no other thread is in it.
 */
void world_validate(void);

/* For reports at exit, which a signal handler may call while the code that it interrupted holds a
 * lock. Says so, once, if they would wait for ever. */
bool world_is_stuck_at_exit(void);

/* Registers the fork handlers. Allocates, and may not be called from inside malloc. */
void world_watch_forks(void);

/* The action that each_lock gets when the world resumes. */
void world_unlock(struct lock *lock);

/* How often any lock that the whole process shares has been taken. */
size_t world_shared_acquisitions(void);

/* A lock for a record that is not worth registering as an owner. Records share a few, so nothing
 * is locked under one. */
struct lock *record_lock(const void *record);

enum { OWNER_NAME_SIZE = 48 };

/* Part of a pool, an arena or a private heap that has a lock or a name. */
struct owner {
    struct link link;
    const struct owner_kind *kind;
    char name[OWNER_NAME_SIZE]; /* empty for none */
};

struct owner_kind {
    const char *name; /* "pool", "arena" or "heap" */

    /* Bytes in use by the program, and taken from the engine. Called with the world stopped, or
     * under world_lock and the lock that `measure_lock` returns. An owner without locks may be in
     * use. */
    void (*measure)(struct owner *, size_t *live, size_t *backing);

    /* These three are NULL for an owner without locks. `trim` is called with world_lock held,
     * releases what it can, and returns the bytes that it purged itself. */
    void (*each_lock)(struct owner *, void (*action)(struct lock *));
    size_t (*trim)(struct owner *);
    struct lock *(*measure_lock)(struct owner *);
};

/* `name` may be NULL, and is cut to fit. The caller holds no lock. */
void owner_register(struct owner *owner, const struct owner_kind *kind, const char *name);
void owner_unregister(struct owner *owner);

/* The caller holds world_lock. */
void owners_each(void (*visit)(struct owner *, void *context), void *context);

size_t owners_trim(void);

#endif
