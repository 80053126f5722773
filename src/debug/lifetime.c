/* The debug mode at the start of the process, across fork, and at the exit. */
#include "debug/block.h"
#include "debug/debug.h"
#include "debug/leaks.h"
#include "debug/misuse.h"
#include "debug/suppressions.h"
#include "os/debug.h"
#include "os/process.h"
#include "os/report.h"
#include "os/roots.h"
#include "runtime/options.h"
#include "runtime/world.h"

/* A child answers only for what it allocated itself. */
static uint64_t inherited;

void debug_start(void) {
    blocks_start();
    malloc_mode = &debug_mode;
    store_relaxed(&serials.break_at, options.break_at);
    store_relaxed(&serials.fail_at, options.fail_at);
}

static void in_child(void) { inherited = load_relaxed(&serials.latest); }

void debug_finish_starting(void) {
    os_keep_error_stream();
    if (options.suppressions[0]) suppressions_read(options.suppressions);
    os_on_fork(NULL, NULL, in_child);
}

static NOINLINE const void *below_caller(void) {
    const void *frame = __builtin_frame_address(0);
    settle_in_register(frame);
    return frame;
}

/* This frame holds the program's registers, and is the lowest that the search for leaks reads. So
 * it stays small: each unused word in it could be a stale pointer. */
static void at_exit(void) {
    __builtin_unwind_init();
    if (world_is_stuck_at_exit()) return;
    misuse_check_all(true);
    if (options.leaks == LEAKS_OFF) return;
    const void *own_stack = os_stack_after_main();
    if (leaks_list_at_exit(inherited, own_stack ? own_stack : below_caller()) &&
        options.leak_status)
        os_exit_instead(options.leak_status);
}

__attribute__((destructor(101))) static void finish(void) {
    if (malloc_mode == &debug_mode) os_after_destructors(at_exit);
}
