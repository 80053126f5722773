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

#ifdef __GLIBC__
void streams_lock(void) __asm__("_IO_list_lock");
void streams_unlock(void) __asm__("_IO_list_unlock");
void streams_reset(void) __asm__("_IO_list_resetlock");
#else
static void streams_lock(void) {}
static void streams_unlock(void) {}
static void streams_reset(void) {}
#endif

/* Not a mutex: it is taken before ThreadSanitizer has started, whose wrappers would then crash. */
enum { OPEN, HELD, AWAITED };
static _Atomic uint32_t gate;
static THREAD_LOCAL unsigned gate_depth;

/* Before 2.36, glibc keeps pthread_atfork waiting while the handlers run. Such a caller holds the
 * gate until the fork is over, and cannot be allocating, so after a while fork goes on without. */
enum { PATIENCE_MS = 2000 };

static bool gate_take_unless_stuck(void) {
    if (atomic_compare_exchange_strong(&gate, &(uint32_t){OPEN}, HELD)) return true;
    for (uint32_t start = os_milliseconds(); atomic_exchange(&gate, AWAITED) != OPEN;) {
        if (os_milliseconds() - start >= PATIENCE_MS) return false;
        os_wait(&gate, AWAITED, PATIENCE_MS);
    }
    return true;
}

static void gate_open(void) {
    if (atomic_exchange(&gate, OPEN) == AWAITED) os_wake_one(&gate);
}

void os_forks_hold(void) {
    if (gate_depth++) return;
    while (!gate_take_unless_stuck()) continue;
}

void os_forks_release(void) {
    if (!--gate_depth) gate_open();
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
    forking.has_gate = !gate_depth++ && gate_take_unless_stuck();
    streams_lock();
    forking.handlers = atomic_load(&handler_count);
    for (unsigned i = forking.handlers; i--;)
        if (handlers[i].before) handlers[i].before();
}

static void after_fork_in_parent(void) {
    for (unsigned i = 0; i < forking.handlers; i++)
        if (handlers[i].in_parent) handlers[i].in_parent();
    streams_unlock();
    if (forking.has_gate) gate_open();
    gate_depth--;
}

static void after_fork_in_child(void) {
    streams_reset();
    if (!--gate_depth) atomic_store(&gate, OPEN); /* even if another thread had it */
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
