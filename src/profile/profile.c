/* When snapshots are written. A signal or a timer wakes a thread to write one:
 * a handler may have interrupted malloc, and a program that sleeps makes no calls to ride on. */
#include <tarn/profile.h>

#include "base/failure.h"
#include "malloc/thread.h"
#include "os/memory.h"
#include "os/message.h"
#include "os/process.h"
#include "os/report.h"
#include "os/snapshot.h"
#include "profile/files.h"
#include "profile/peak.h"
#include "profile/profile.h"
#include "profile/samples.h"
#include "profile/snapshot.h"
#include "runtime/options.h"
#include "runtime/world.h"

#include <errno.h>

enum { LONGEST_SLEEP_MILLISECONDS = 500, REFUSAL_PATIENCE_MILLISECONDS = 2000 };

/* malloc may be called on a fiber, with far less stack than a snapshot needs. */
#define SIDE_STACK_BYTES (256 * KIB)

/* It guards profile/files.h, and comes before all of the heap's locks. Fork takes it too, as
 * os_each_module requires. */
static struct lock files_lock;

static char *side_stack;
static _Atomic uint32_t signalled;

static int write_own_file(enum snapshot_reason reason) {
    lock_acquire(&files_lock);
    int error = files_write_own(reason, 0);
    lock_release(&files_lock);
    return error;
}

struct passing {
    enum snapshot_reason reason;
    bool (*claim)(size_t size);
    size_t size;
    bool written;
};

/* Where one write has failed, the next would only repeat the message. */
static void write_if_claimed(void *context) {
    static bool failed;
    struct passing *asked = context;
    bool is_peak = asked->reason == SNAPSHOT_PEAK;
    asked->written = files_are_this_process() && asked->claim(asked->size) && !(failed && is_peak);
    if (asked->written && files_write_own(asked->reason, is_peak ? 0 : asked->size)) failed = true;
}

/* The lock's holder may be this thread, or be waiting for it. So a peak is let go, and a refusal,
 * after which the program may abort, waits only for a while. */
bool profile_write_in_passing(enum snapshot_reason reason, bool (*claim)(size_t), size_t size) {
    if (locks_bypassed) return false;
    int error = errno;
    struct passing asked = {reason, claim, size, false};
    if (reason == SNAPSHOT_PEAK
            ? lock_try(&files_lock)
            : lock_acquire_unless_stuck(&files_lock, REFUSAL_PATIENCE_MILLISECONDS)) {
        os_call_aside(side_stack + SIDE_STACK_BYTES, write_if_claimed, &asked);
        lock_release(&files_lock);
    }
    errno = error;
    return asked.written;
}

bool tarn_profile_active(void) {
    engine_ensure_started();
    return atomic_load(&sampler);
}

int tarn_profile_write(const char *path) {
    engine_ensure_started();
    int error = EINVAL;
    if (path && *path) {
        lock_acquire(&files_lock);
        error = files_write_at(path);
        lock_release(&files_lock);
    } else if (!path && files_are_named()) {
        error = write_own_file(SNAPSHOT_REQUEST);
    }
    return error ? fail_status(error) : 0;
}

static void note_signal(int number) {
    (void)number;
    atomic_store(&signalled, 1);
    os_wake_one(&signalled);
}

/* Like the purger, it ends with the last thread that uses the heap. */
static void write_when_asked(void) {
    if (options.profile_signal) os_accept_signal(options.profile_signal);
    uint64_t period = (uint64_t)options.profile_every * 1000, waited = 0;
    for (uint32_t then = os_milliseconds(); !thread_background_is_alone();) {
        bool soon = period && period - waited < LONGEST_SLEEP_MILLISECONDS;
        os_wait(&signalled, 0, soon ? (unsigned)(period - waited) : LONGEST_SLEEP_MILLISECONDS);
        uint32_t now = os_milliseconds();
        waited += now - then;
        then = now;
        bool due = period && waited >= period;
        if (due) waited %= period;
        bool asked = atomic_exchange(&signalled, 0);
        if (asked || due) write_own_file(asked ? SNAPSHOT_SIGNAL : SNAPSHOT_TIMER);
    }
}

static void start_writer(void) {
    if (!options.profile_signal && !options.profile_every) return;
    if (!thread_start_background(write_when_asked))
        message_print("the profiler's thread could not start");
}

static THREAD_LOCAL bool locked_for_fork;

/* A lone thread takes no lock, so that it can fork from a signal handler. */
static void before_fork(void) {
    locked_for_fork = !os_single_threaded();
    if (locked_for_fork) lock_acquire(&files_lock);
}

static void after_fork(void) {
    if (locked_for_fork) lock_release(&files_lock);
}

static void after_fork_in_child(void) {
    after_fork();
    atomic_store(&signalled, 0);
    if (!files_are_named()) return;
    files_note_process();
    peak_note_fork();
    start_writer();
}

void profile_start_sampling(void) {
    if (options.profile[0] && !malloc_mode && samples_start()) atomic_store(&sampler, &profiler);
}

void profile_start(void) {
    os_on_fork(before_fork, after_fork, after_fork_in_child);
    if (!options.profile[0]) {
        if (options.profile_signal || options.profile_every)
            message_print("TARN_OPTIONS: profile_signal and profile_every need profile=FILE");
        return;
    }
    if (!atomic_load(&sampler))
        message_print("snapshots will name no source lines: %s",
                      malloc_mode ? "the debug mode is on" : "no memory for the profiler");

    files_name(options.profile);
    os_keep_error_stream();
    if ((side_stack = os_map(SIDE_STACK_BYTES, 0))) peak_start();
    if (options.profile_signal && !os_on_signal(options.profile_signal, note_signal))
        message_print("signal %d cannot ask for snapshots", options.profile_signal);
    start_writer();
}

__attribute__((destructor(101))) static void write_at_exit(void) {
    if (files_are_named() && !world_is_stuck_at_exit()) write_own_file(SNAPSHOT_EXIT);
}
