/* When snapshots are written. A signal or a timer wakes the background thread to write one:
 * a handler may have interrupted malloc, and a program that sleeps makes no calls to ride on. */
#include <tarn/profile.h>

#include "base/failure.h"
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
#include "runtime/background.h"
#include "runtime/world.h"

#include <errno.h>

enum { REFUSAL_PATIENCE_MILLISECONDS = 2000 };

/* The bytes between two samples, unless profile_sample says. The second is for `control` alone,
 * which is meant to be left on. */
#define USUAL_GAP (64 * KIB)
#define STANDING_GAP (4 * MIB)

/* malloc may be called on a fiber, with far less stack than a snapshot needs. */
#define SIDE_STACK_BYTES (256 * KIB)

/* It guards profile/files.h, and comes before all of the heap's locks. Fork takes it too, as
 * os_each_module requires. */
static struct lock files_lock;

_Atomic size_t profiler_gap;

static char *side_stack;
static _Atomic bool signalled;

/* The background thread's own, in milliseconds. */
static struct timer {
    uint64_t period, waited;
    uint32_t read_at;
} timer;

static int write_own_file(enum snapshot_reason reason) {
    lock_acquire(&files_lock);
    int error = files_are_named() ? files_write_own(reason, 0) : EINVAL;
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
    asked->written = files_are_named() && files_are_this_process() && asked->claim(asked->size) &&
                     !(failed && is_peak);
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
    } else if (!path) {
        error = write_own_file(SNAPSHOT_REQUEST);
    }
    return error ? fail_status(error) : 0;
}

struct text profile_take_snapshot(void) {
    lock_acquire(&files_lock);
    struct text text = files_take_snapshot();
    lock_release(&files_lock);
    return text;
}

static void note_signal(int number) {
    (void)number;
    atomic_store(&signalled, true);
    background_wake();
}

bool profile_catch_signal(int number) { return os_on_signal(number, note_signal); }

unsigned profile_write_due(unsigned patience) {
    static THREAD_LOCAL bool takes_signal;
    if (!takes_signal && options.profile_signal && files_are_named()) {
        os_accept_signal(options.profile_signal);
        takes_signal = true;
    }
    uint32_t now = os_milliseconds();
    uint64_t period = (uint64_t)options.profile_every * 1000;
    uint64_t waited = period == timer.period ? timer.waited + (now - timer.read_at) : 0;
    timer = (struct timer){period, period ? waited % period : 0, now};
    bool asked = atomic_exchange(&signalled, false);
    if (asked || (period && waited >= period))
        write_own_file(asked ? SNAPSHOT_SIGNAL : SNAPSHOT_TIMER);
    return period && period - timer.waited < patience ? (unsigned)(period - timer.waited)
                                                      : patience;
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
    atomic_store(&signalled, false);
    timer = (struct timer){0};
    if (!files_are_named()) return;
    files_note_process();
    peak_note_fork();
}

/* This and the next take world_lock, since whoever has stopped the world must find the profiler the
 * same when it resumes. */
bool profile_prepare_sampling(void) {
    lock_acquire(&world_lock);
    bool ready = samples.marks || samples_start();
    lock_release(&world_lock);
    return ready;
}

void profile_start_sampling(void) {
    size_t automatic = options.profile[0] ? USUAL_GAP : STANDING_GAP;
    profiler_gap = options.profile_sample ? options.profile_sample : automatic;
    if (!options.profile[0] && !options.control) return;
    if (malloc_mode || atomic_load(&sampler) || !profile_prepare_sampling()) return;
    lock_acquire(&world_lock);
    atomic_store(&sampler, &profiler);
    lock_release(&world_lock);
}

void profile_name_files(void) {
    lock_acquire(&files_lock);
    files_name(options.profile);
    lock_release(&files_lock);
    os_keep_error_stream();
    if (!side_stack && (side_stack = os_map(SIDE_STACK_BYTES, 0))) peak_start();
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

    profile_name_files();
    if (options.profile_signal && !profile_catch_signal(options.profile_signal))
        message_print("signal %d cannot ask for snapshots", options.profile_signal);
}

__attribute__((destructor(101))) static void write_at_exit(void) {
    if (files_are_named() && !world_is_stuck_at_exit()) write_own_file(SNAPSHOT_EXIT);
}
