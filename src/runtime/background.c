#include "runtime/background.h"

#include "malloc/thread.h"
#include "os/message.h"
#include "os/report.h"
#include "runtime/hooks.h"

#include <errno.h>
#include <string.h>

/* A forked child gets its thread once it has allocated this much, as the countdown counts, or still
 * allocates this long after the fork. One that is on its way to exec does neither, and may need to
 * be alone: unshare and setns refuse a process with two threads. */
#define CHILD_BYTES MIB
#define CHILD_MILLISECONDS 1000

struct lock background_lock;
_Atomic bool background_is_deferred;

static bool running; /* under the lock */
static _Atomic uint32_t woken;

static struct {
    unsigned long id;
    uint32_t forked_at;
    size_t allocated;
} child;

static bool writes_snapshots(const struct options *by) {
    return by->profile[0] && (by->profile_signal || by->profile_every);
}

bool background_is_needed(const struct options *by) {
    return by->purger || by->control || writes_snapshots(by);
}

void background_wake(void) {
    atomic_store(&woken, 1);
    os_wake_one(&woken);
}

/* The thread */

/* The system is asked only once the first thread has ended. Our own count of threads would not do:
 * one whose first call comes in its last destructor is never seen to end. */
static bool is_alone(void) { return atomic_load(&first_thread_ended) && os_thread_count() <= 1; }

/* The socket is looked after each time, since the program may have closed it. */
static bool goes_on(void) {
    lock_acquire(&background_lock);
    bool needed = running = background_is_needed(&options) && !is_alone();
    if (needed && options.control)
        control_listen();
    else
        control_close();
    lock_release(&background_lock);
    return needed;
}

static void serve(void) {
    self.stage = THREAD_ENDED; /* it takes no cache, and counts for no shard */
    os_thread_name("tarn");
    for (atomic_store(&woken, 0); goes_on(); atomic_store(&woken, 0)) {
        if (options.purger) maintenance_by_clock(os_milliseconds());
        unsigned patience = profile_write_due(PERIOD_MS / 2);
        if (!control_serve(patience)) os_wait(&woken, 0, patience);
    }
}

/* The C library's records of the thread must not go to a private heap, which may end before it;
 * and the limit's callback must not run under the lock. */
bool background_ensure(void) {
    if (running) return true;
    struct tarn_heap *heap = self.heap;
    bool making_room = self.making_room;
    self.heap = NULL, self.making_room = true;
    running = os_thread_start(serve);
    self.heap = heap, self.making_room = making_room;
    return running;
}

/* Starting */

/* The socket comes first, so that it is there as soon as the program is. */
static void start_for_options(void) {
    int saved = errno, error = options.control ? control_listen() : 0;
    if (error) message_print("control: cannot listen: %s", strerror(error));
    if (error == EPERM || error == ENOSYS) options.control = false;
    if (background_is_needed(&options) && !background_ensure()) {
        control_close();
        message_print("the background thread could not start");
    }
    errno = saved;
}

/* Only an allocation leads here. glibc frees under the lock that creating a thread needs. A child
 * of vfork has this memory, but another id. */
void background_weigh_allocation(size_t size) {
    if (locks_bypassed || !lock_try(&background_lock)) return;
    child.allocated += min_size(size, CHILD_BYTES);
    bool busy = child.allocated + (size_t)(self.burst > 0 ? self.burst : 0) * BLOCK_ALIGNMENT >=
                CHILD_BYTES;
    bool lasting = (int32_t)(self.read_at - child.forked_at) >= CHILD_MILLISECONDS;
    if ((busy || lasting) && os_process_id() == child.id &&
        atomic_exchange(&background_is_deferred, false))
        start_for_options();
    lock_release(&background_lock);
}

static void start_now(void) {
    lock_acquire(&background_lock);
    start_for_options();
    lock_release(&background_lock);
}

/* A worker that never allocates must still answer the profiler's signal and timer. */
static void after_fork_in_child(void) {
    background_lock = (struct lock){0};
    running = false;
    atomic_store(&background_is_deferred, false);
    thread_become_first();
    if (writes_snapshots(&options)) {
        start_now();
    } else if (background_is_needed(&options)) {
        child.id = os_process_id();
        child.forked_at = self.read_at = os_milliseconds();
        child.allocated = 0;
        atomic_store(&background_is_deferred, true);
    }
}

void background_start(void) {
    thread_become_first();
    os_on_fork(NULL, NULL, after_fork_in_child);
    if (background_is_needed(&options)) start_now();
}
