#include "runtime/world.h"

#include "central/central.h"
#include "malloc/mode.h"
#include "malloc/thread.h"
#include "meta/metadata.h"
#include "os/message.h"
#include "os/process.h"
#include "page/page.h"
#include "page/purge.h"
#include "runtime/hooks.h"
#include "runtime/watch.h"
#include "tcache/registry.h"
#include "tcache/transfer.h"

#include <string.h>
#include <tarn/malloc.h>

struct lock world_lock = {.rank = RANK_WORLD};
static struct list owners;
static THREAD_LOCAL unsigned stops;

enum { RECORD_LOCKS = 31 }; /* a prime, since records lie at multiples of a power of two */

static struct { _Alignas(CACHE_LINE) struct lock lock; } record_locks[RECORD_LOCKS];

struct lock *record_lock(const void *record) {
    return &record_locks[(uintptr_t)record % RECORD_LOCKS].lock;
}

void world_unlock(struct lock *lock) { lock_release(lock); }

static void each_lock_within(void (*action)(struct lock *)) {
    if (malloc_mode && malloc_mode->each_lock) malloc_mode->each_lock(action);
    const struct sampler *active = atomic_load(&sampler);
    if (active) active->each_lock(action);
    for (struct link *link = owners.first; link; link = link->next) {
        struct owner *owner = (struct owner *)link;
        if (owner->kind->each_lock) owner->kind->each_lock(owner, action);
    }
    for (size_t i = 0; i < RECORD_LOCKS; i++) action(&record_locks[i].lock);
    action(&watch_lock);
    action(&drain_lock);
    action(&purge_lock);
    action(&tcaches_lock);
    transfer_each_lock(action);
    central_each_lock(action);
    page_each_lock(action);
    metadata_each_lock(action);
}

void world_stop(void) {
    engine_ensure_started();
    if (stops++) return;
    lock_acquire(&world_lock);
    if (TARN_CHECKED) lock_allow_equal_ranks(true);
    each_lock_within(lock_acquire);
    if (TARN_CHECKED) lock_allow_equal_ranks(false);
    locks_bypassed = true;
}

void world_resume(void) {
    if (--stops) return;
    locks_bypassed = false;
    each_lock_within(world_unlock);
    lock_release(&world_lock);
}

static struct {
    struct lock *held;
    bool stuck;
} trial;

/* Each lock is kept until the next has been taken, as owners expect. */
static void try_next_lock(struct lock *lock) {
    enum { PATIENCE_MILLISECONDS = 3000 };
    if (!lock_acquire_unless_stuck(lock, trial.stuck ? 1 : PATIENCE_MILLISECONDS)) {
        trial.stuck = true;
        return;
    }
    if (trial.held && trial.held != &world_lock) lock_release(trial.held);
    trial.held = lock;
}

bool world_is_stuck_at_exit(void) {
    if (trial.stuck) return true;
    trial.held = NULL;
    try_next_lock(&world_lock);
    if (trial.held) {
        each_lock_within(try_next_lock);
        if (trial.held != &world_lock) lock_release(trial.held);
        lock_release(&world_lock);
    }
    if (trial.stuck)
        message_print("no report at exit: the allocator is locked, as when a signal handler that "
                      "has interrupted it calls exit");
    return trial.stuck;
}

/* As in glibc, a lone thread takes no locks, so that it can fork from a signal handler. */
static THREAD_LOCAL bool stopped_for_fork;

static void before_fork(void) {
    stopped_for_fork = !os_single_threaded();
    if (stopped_for_fork) world_stop();
}

static void after_fork_in_parent(void) {
    if (stopped_for_fork) world_resume();
}

static void after_fork_in_child(void) {
    if (!stopped_for_fork) return;
    private_reset_in_child();
    threads_reset_in_child();
    pages_reset_in_child();
    world_resume();
}

void world_watch_forks(void) { os_on_fork(before_fork, after_fork_in_parent, after_fork_in_child); }

void tarn_watch_forks(void) { os_watch_forks(); }

size_t world_shared_acquisitions(void) {
    return load_relaxed(&world_lock.acquisitions) + load_relaxed(&tcaches_lock.acquisitions) +
           load_relaxed(&drain_lock.acquisitions) + page_shared_acquisitions() +
           metadata_shared_acquisitions();
}

void owner_register(struct owner *owner, const struct owner_kind *kind, const char *name) {
    *owner = (struct owner){.kind = kind};
    if (name) memcpy(owner->name, name, strnlen(name, sizeof owner->name - 1));
    lock_acquire(&world_lock);
    list_push_back(&owners, &owner->link);
    lock_release(&world_lock);
}

void owner_unregister(struct owner *owner) {
    lock_acquire(&world_lock);
    list_remove(&owners, &owner->link);
    lock_release(&world_lock);
}

void owners_each(void (*visit)(struct owner *, void *context), void *context) {
    for (struct link *link = owners.first; link; link = link->next)
        visit((struct owner *)link, context);
}

static void trim_owner(struct owner *owner, void *total) {
    if (owner->kind->trim) *(size_t *)total += owner->kind->trim(owner);
}

size_t owners_trim(void) {
    size_t total = 0;
    lock_acquire(&world_lock);
    owners_each(trim_owner, &total);
    lock_release(&world_lock);
    return total;
}
