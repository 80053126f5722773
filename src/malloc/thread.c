#include "malloc/thread.h"

#include "central/shard.h"
#include "heap/private.h"
#include "malloc/mode.h"
#include "os/process.h"
#include "runtime/maintenance.h"
#include "tcache/orphans.h"
#include "tcache/parking.h"

enum { UNCACHED_CALLS = 32, CALLS_BETWEEN_CLOCKS = 16, REVIEW_MILLISECONDS = 64 };

/* So many slow calls outweigh a look at every bin when the thread ends. */
enum { BUSY_THREAD_CALLS = 256 };

/* So many allocations between two reviews show that a thread is busy. */
enum { VIGIL_CALLS = 4096 };
#define VIGIL_STOCK (12 * MIB / PAGE_BYTES)

#define NO_CACHE ((struct cache *)&empty_cache)

THREAD_LOCAL struct thread self = {.fast = NO_CACHE, .source = NO_CACHE, .cache = NO_CACHE};

static _Atomic unsigned flush_epoch;

void thread_choose_path(void) {
    self.fast = malloc_mode || self.heap ? NO_CACHE : self.cache;
    self.source = self.vigil ? NO_CACHE : self.fast;
    self.marks = NULL;
}

void thread_join(void) {
    engine_ensure_started();
    if (self.stage != THREAD_NEW) return;
    self.shard = shard_join();
    self.stage = THREAD_JOINED;
    os_thread_watch();
}

/* Other destructors and the C library still allocate after this, and are served without a cache. */
static void thread_end(void) {
    private_thread_end();
    if (self.stage != THREAD_JOINED) return;
    struct cache *cache = self.cache;
    self.stage = THREAD_ENDED;
    self.fast = self.source = self.cache = NO_CACHE;
    if (cache != NO_CACHE) {
        orphans_strike(&self);
        parking_leave(self.shard, cache);
    }
    if (self.slow_calls >= BUSY_THREAD_CALLS) maintenance_after_thread();
    shard_leave(self.shard);
}

/* Does for a thread that has gone what thread_end would have done. */
static void bury(struct cache *orphan) {
    if (!orphan) return;
    shard_leave(cache_shard(orphan));
    cache_destroy(orphan);
}

static void make_cache(void) {
    unsigned shard = thread_shard();
    os_thread_watch(); /* the thread may have joined while the hook was being set up */
    if (self.stage == THREAD_ENDED || self.cache != NO_CACHE) return;
    struct cache *cache = parking_take(shard);
    if (!cache) cache = cache_create(shard);
    if (cache) {
        self.cache = cache;
        self.fetched += load_relaxed(&cache->shelf.runs.pages);
        bury(orphans_note(&self, cache));
    }
    thread_choose_path();
}

static bool stock_is_large(void) {
    struct page_counts counts = page_counts();
    return counts.stock > VIGIL_STOCK + counts.taken / 4;
}

static void set_vigil(unsigned calls) {
    self.vigil = calls;
    self.source = calls ? NO_CACHE : self.fast;
}

static NOINLINE void tend_by_clock(void) {
    if (self.reading_clock) return;
    self.reading_clock = true;
    if (self.cache == NO_CACHE && self.stage != THREAD_ENDED && self.slow_calls >= UNCACHED_CALLS)
        make_cache();
    uint32_t now = os_milliseconds(), ticks = (now - self.reviewed_at) / REVIEW_MILLISECONDS;
    self.reading_clock = false;
    if (!ticks) return;
    self.reviewed_at = now;
    if (self.cache != NO_CACHE) cache_review(self.cache, ticks);
    maintenance_by_clock(now);
    if (self.vigil) set_vigil(stock_is_large() ? VIGIL_CALLS : 0);
}

void thread_consider_vigil(void) {
    size_t stock = page_stock();
    self.lowest_stock = min_size(self.lowest_stock, stock);
    if (likely(stock - self.lowest_stock <= max_size(VIGIL_STOCK / 2, stock / 4))) return;
    if (!stock_is_large()) return;
    self.lowest_stock = stock;
    set_vigil(VIGIL_CALLS);
}

void thread_keep_vigil(void) {
    set_vigil(self.vigil - 1);
    if (self.vigil % CALLS_BETWEEN_CLOCKS == 0 || self.vigil > VIGIL_CALLS - CALLS_BETWEEN_CLOCKS)
        tend_by_clock();
}

static void flush_own(void) {
    self.flush_epoch = load_relaxed(&flush_epoch);
    if (self.cache != NO_CACHE) cache_flush(self.cache);
}

void thread_tick(void) {
    if (unlikely(++self.slow_calls % CALLS_BETWEEN_CLOCKS == 0)) tend_by_clock();
    if (unlikely(self.flush_epoch != load_relaxed(&flush_epoch))) flush_own();
    maintenance_by_growth();
}

void threads_flush(void) {
    atomic_fetch_add(&flush_epoch, 1);
    flush_own();
    parking_clear();
}

void threads_start(void) { os_thread_on_exit(thread_end); }

void threads_reset_in_child(void) {
    private_reset_in_child();
    parking_forget();
    orphans_forget();
    caches_keep_only(self.cache);
    shards_keep_only(self.stage == THREAD_JOINED ? self.shard : MOST_SHARDS);
}
