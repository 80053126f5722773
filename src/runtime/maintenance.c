#include "runtime/maintenance.h"

#include "central/central.h"
#include "central/relay.h"
#include "central/run_cache.h"
#include "central/shard.h"
#include "malloc/thread.h"
#include "os/process.h"
#include "runtime/world.h"
#include "tcache/parking.h"

enum { PERIOD_MILLISECONDS = 500 };
#define LEAST_GROWTH_STEP (4 * MIB / PAGE_BYTES)
#define MOST_GROWTH_STEP (64 * MIB / PAGE_BYTES)
#define MOST_HOLLOWED_IN_PERIOD (64 * MIB)
#define TOLERATED_PINNED (8 * MIB)

_Atomic size_t maintenance_due_at_growth = LEAST_GROWTH_STEP;

/* Under world_lock. */
static tarn_limit_callback *limit_callback;
static void *limit_context;

void maintenance_by_clock(uint32_t now) {
    static _Atomic uint32_t last_time;
    uint32_t then = load_relaxed(&last_time), elapsed = now - then;
    bool overtaken = then && elapsed > (uint32_t)-PERIOD_MILLISECONDS * 20;
    if (elapsed < PERIOD_MILLISECONDS || overtaken) return;
    if (!atomic_compare_exchange_strong(&last_time, &then, now) || !then) return;
    parking_clear();
    relays_flush(true);
    run_caches_flush(true);
    page_decay(elapsed / PERIOD_MILLISECONDS);
    central_hollow_surplus(MOST_HOLLOWED_IN_PERIOD);
}

void maintenance_after_growth(void) {
    size_t due = load_relaxed(&maintenance_due_at_growth), growth = load_relaxed(&page_growth);
    size_t step = clamp_size(page_counts().resident / 16, LEAST_GROWTH_STEP, MOST_GROWTH_STEP);
    if (growth - due > SIZE_MAX / 2) return;
    if (!atomic_compare_exchange_strong(&maintenance_due_at_growth, &due, growth + step)) return;
    central_hollow_surplus(2 * min_size(growth - due + step, MOST_GROWTH_STEP) * PAGE_BYTES);
}

void maintenance_after_thread(void) {
    size_t taken = page_counts().taken * PAGE_BYTES;
    if (taken <= TOLERATED_PINNED || central_open_bytes() <= max_size(TOLERATED_PINNED, taken / 3))
        return;
    parking_clear();
    relays_flush(false);
}

/* Releasing runs may purge by itself. */
static size_t release_cached(void) {
    size_t before = page_counts().resident;
    threads_flush();
    relays_flush(false);
    run_caches_flush(false);
    return excess_over(before, page_counts().resident) * PAGE_BYTES;
}

size_t maintenance_trim(void) {
    size_t total = owners_trim();
    total += release_cached();
    total += central_hollow_all();
    return total + page_trim();
}

static bool ask_program(size_t size) {
    lock_acquire(&world_lock);
    tarn_limit_callback *callback = limit_callback;
    void *context = limit_context;
    lock_release(&world_lock);
    if (!callback || self.making_room) return false;
    self.making_room = true;
    bool again = callback(size, context);
    self.making_room = false;
    return again;
}

bool maintenance_make_room(size_t size, unsigned attempt) {
    if (attempt > 0 && !ask_program(size)) return false;
    owners_trim();
    release_cached();
    struct page_counts counts = page_counts();
    bool at_limit = counts.limit && counts.taken + pages_for(size) + HUGE_PAGE_PAGES > counts.limit;
    if (!at_limit) page_unmap_free();
    return true;
}

void maintenance_set_callback(tarn_limit_callback *callback, void *context) {
    lock_acquire(&world_lock);
    limit_callback = callback;
    limit_context = context;
    lock_release(&world_lock);
}

/* It ends with the last thread that uses the heap, or it would keep the process alive after main
 * has called pthread_exit. */
static void purge_periodically(void) {
    self.stage = THREAD_ENDED;
    while (shards_population()) {
        os_sleep(PERIOD_MILLISECONDS / 2);
        maintenance_by_clock(os_milliseconds());
    }
}

void maintenance_start_purger(void) {
    thread_join();
    if (!os_thread_start(purge_periodically)) message_print("the purger's thread could not start");
}
