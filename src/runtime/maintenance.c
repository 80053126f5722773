#include "runtime/maintenance.h"

#include "central/central.h"
#include "malloc/thread.h"
#include "os/process.h"
#include "page/purge.h"
#include "runtime/world.h"
#include "tcache/registry.h"
#include "tcache/transfer.h"

/* Under world_lock. */
static tarn_limit_callback *limit_callback;
static void *limit_context;

static _Atomic size_t resident_peak; /* in pages, of this period */

/* What the caches of idle threads release has been idle too, so they are drained first. */
void maintenance_by_clock(uint32_t now) {
    static _Atomic uint32_t last_time;
    uint32_t then = load_relaxed(&last_time), elapsed = now - then;
    bool overtaken = then && elapsed > (uint32_t)-PERIOD_MS * 20;
    if (elapsed < PERIOD_MS || overtaken) return;
    if (!atomic_compare_exchange_strong(&last_time, &then, now) || !then) return;
    tcaches_drain_idle(self.cache, now, PERIOD_MS / 2);
    transfer_flush();
    purge_idle(elapsed / PERIOD_MS);
    central_purge(PURGE_IDLE, 16 * MOST_DIRTY_FRAGMENTS);
    store_relaxed(&resident_peak, page_counts().resident);
}

/* Pages that only take the place of others, as when purged spans are used again, are no reason to
 * purge more. */
void maintenance_after_growth(void) {
    size_t resident = page_counts().resident, peak = load_relaxed(&resident_peak);
    if (resident <= peak || !atomic_compare_exchange_strong(&resident_peak, &peak, resident))
        return;
    size_t growth = min_size(resident - peak, ZONE_BYTES / PAGE_BYTES) * PAGE_BYTES;
    if (central_purge(PURGE_FOR_GROWTH, growth))
        store_relaxed(&resident_peak, max_size(peak, page_counts().resident));
}

/* Releasing runs may purge by itself. */
static size_t give_back_everything(bool desperate) {
    size_t total = owners_trim(), before = page_counts().resident;
    tcaches_drain_all(self.cache);
    total += excess_over(before, page_counts().resident) * PAGE_BYTES;
    total += central_purge(PURGE_EVERYTHING, SIZE_MAX);
    return total + purge_all(desperate);
}

/* Some programs trim after every small request, and would fault the same few pages in each time. So
 * once trims have come in quick succession, one is skipped unless the heap has changed by a step
 * since the last that was not, or a period has passed. */
size_t maintenance_trim(void) {
    enum { TRIMS_IN_A_ROW = 16 };
    static _Atomic size_t in_a_row, resident_then, returned_then;
    static _Atomic uint32_t called_at, trimmed_at;
    uint32_t now = os_milliseconds();
    store_relaxed(&in_a_row, now - load_relaxed(&called_at) <= PAUSE_MS ? in_a_row + 1 : 0);
    store_relaxed(&called_at, now);
    struct page_counts counts = page_counts();
    size_t change =
        (excess_over(counts.resident, load_relaxed(&resident_then)) + counts.dirty) * PAGE_BYTES +
        central_counts().returned - load_relaxed(&returned_then);
    if (in_a_row >= TRIMS_IN_A_ROW && change < PURGE_STEP && now - trimmed_at < PERIOD_MS) return 0;

    size_t total = give_back_everything(false);
    store_relaxed(&trimmed_at, now);
    store_relaxed(&resident_then, page_counts().resident);
    store_relaxed(&returned_then, central_counts().returned);
    return total;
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

/* Under a limit, emptying the caches is often enough, and free pages count for nothing. */
bool maintenance_make_room(size_t size, unsigned attempt) {
    if (attempt > 0 && !ask_program(size)) {
        const struct sampler *active = atomic_load(&sampler);
        if (active) active->note_refusal(size);
        self.refused = true;
        return false;
    }
    size_t pages = pages_for(size) + HUGE_PAGE_PAGES;
    if (page_limit_allows(pages)) {
        give_back_everything(true);
        return true;
    }
    owners_trim();
    tcaches_drain_all(self.cache);
    if (!page_limit_allows(pages)) central_purge(PURGE_EVERYTHING, SIZE_MAX);
    return true;
}

void maintenance_set_callback(tarn_limit_callback *callback, void *context) {
    lock_acquire(&world_lock);
    limit_callback = callback;
    limit_context = context;
    lock_release(&world_lock);
}
