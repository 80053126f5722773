/* Tarn's part in fork.
 *
 * glibc locks its own malloc last of all, since a thread may allocate under any other lock that
 * fork takes. A replacement has only a handler, so it has to make that order come about:
 *
 *   - Other handlers run before ours if ours is the oldest. All of Tarn's therefore hang on one
 *     registration, which override/fork.c makes before it lets any other through.
 *   - After the handlers, fork locks the list of streams. Ours locks it first.
 *   - fork also takes locks that we cannot reach, under which popen and pthread_atfork allocate.
 *     Those calls hold the gate, and our handler waits for it. */
#include "os/process.h"

#include "os/message.h"

#include <pthread.h>
#include <time.h>

#ifdef __GLIBC__
void streams_lock(void) __asm__("_IO_list_lock");
void streams_unlock(void) __asm__("_IO_list_unlock");
void streams_reset(void) __asm__("_IO_list_resetlock");
#else
static void streams_lock(void) {}
static void streams_unlock(void) {}
static void streams_reset(void) {}
#endif

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static THREAD_LOCAL unsigned gate_depth;

void os_forks_hold(void) {
    if (!gate_depth++) pthread_mutex_lock(&gate);
}

void os_forks_release(void) {
    if (!--gate_depth) pthread_mutex_unlock(&gate);
}

/* Before 2.36, glibc keeps pthread_atfork waiting while the handlers run. Such a caller holds the
 * gate until the fork is over, and cannot be allocating, so fork goes on without it. */
static bool take_gate_unless_stuck(void) {
    if (pthread_mutex_trylock(&gate) == 0) return true;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 2;
    return pthread_mutex_timedlock(&gate, &deadline) == 0;
}

static struct handlers {
    void (*before)(void), (*in_parent)(void), (*in_child)(void);
} handlers[12];
static _Atomic unsigned handler_count;

/* What this thread's fork has done so far. */
static THREAD_LOCAL struct {
    unsigned handlers;
    bool has_gate;
} forking;

static void before_fork(void) {
    forking.has_gate = !gate_depth++ && take_gate_unless_stuck();
    streams_lock();
    forking.handlers = atomic_load(&handler_count);
    for (unsigned i = forking.handlers; i--;)
        if (handlers[i].before) handlers[i].before();
}

static void after_fork_in_parent(void) {
    for (unsigned i = 0; i < forking.handlers; i++)
        if (handlers[i].in_parent) handlers[i].in_parent();
    streams_unlock();
    if (forking.has_gate) pthread_mutex_unlock(&gate);
    gate_depth--;
}

static void after_fork_in_child(void) {
    streams_reset();
    if (forking.has_gate)
        pthread_mutex_unlock(&gate);
    else if (gate_depth == 1)
        pthread_mutex_init(&gate, NULL); /* its holder is gone */
    gate_depth--;
    for (unsigned i = 0; i < forking.handlers; i++)
        if (handlers[i].in_child) handlers[i].in_child();
}

void os_watch_forks(void) {
    static bool watching;
    os_forks_hold();
    if (!watching) {
        watching = true; /* first, since the registration leads back here */
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    }
    os_forks_release();
}

void os_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    os_watch_forks();
    os_forks_hold();
    unsigned count = load_relaxed(&handler_count);
    if (count == COUNT_OF(handlers)) message_stop("no room for another of Tarn's fork handlers");
    handlers[count] = (struct handlers){before, in_parent, in_child};
    atomic_store(&handler_count, count + 1);
    os_forks_release();
}
