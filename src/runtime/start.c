/* Starts the layers, in two steps. The first may run inside any allocation, before any constructor,
 * so it calls nothing that could allocate until the heap works. The second needs a constructor. */
#include "runtime/start.h"

#include "central/central.h"
#include "central/shard.h"
#include "malloc/thread.h"
#include "meta/metadata.h"
#include "os/barrier.h"
#include "os/checker.h"
#include "os/memory.h"
#include "os/process.h"
#include "runtime/background.h"
#include "runtime/hooks.h"
#include "runtime/options.h"
#include "runtime/world.h"

#include <tarn/malloc.h>

_Atomic bool engine_started;

const char own_version[] = TARN_VERSION;

const char *tarn_version(void) { return own_version; }

static void configure(void) {
    os_memory_start();
    classes_start();
    shards_start();
    metadata_start();
    pages_start(shard_count);
    central_start();
    mark_key = os_random();
    if (another_copy_serves()) {
        malloc_mode = &forwarding_mode;
        return;
    }
    os_barrier_start();
    options_start();
    page_set_limit(options.limit);
    store_relaxed(&page_settings.retain, options.retain);
    store_relaxed(&page_settings.huge_pages, options.huge_pages);
    /* So that a short program never maps the code that would find this out. */
    if (!options.guard_sample) self.until_guard = PTRDIFF_MAX;
    if (options.debug) debug_start();
    profile_start_sampling();
    if (options.watch && !malloc_mode && !load_relaxed(&sampler) && os_checker_is_blind())
        malloc_mode = &sanitizer_mode;
}

/* The options are read with the C library's string functions, which a program may have wrapped with
 * code that allocates. The heap works by then, and serves such calls without a mode. */
void engine_start(void) {
    static struct lock lock;
    static THREAD_LOCAL bool starting;
    if (starting) return;
    lock_acquire(&lock);
    bool first = !load_relaxed(&engine_started);
    starting = true;
    if (first) configure();
    starting = false;
    thread_choose_path();
    atomic_store_explicit(&engine_started, true, memory_order_release);
    lock_release(&lock);
    if (first) threads_start();
}

/* As early as possible, so that other fork handlers come inside ours. */
__attribute__((constructor(101))) static void finish_starting(void) {
    engine_ensure_started();
    if (malloc_mode == &forwarding_mode) return;
    world_watch_forks();
    if (options.debug) debug_finish_starting();
    stats_start();
    profile_start();
    control_watch_forks();
    background_start();
}
