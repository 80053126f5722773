#include "malloc/thread.h"

#include "central/shard.h"
#include "central/sites.h"
#include "malloc/mode.h"
#include "os/process.h"
#include "page/page.h"
#include "tcache/registry.h"
#include "tcache/transfer.h"

THREAD_LOCAL struct thread self = {.cache = &no_tcache};
_Atomic(const struct sampler *) sampler;
_Atomic bool first_thread_ended;

/* The cache */

static struct gates gates_for(const struct tcache *cache) {
    if (malloc_mode) return (struct gates){0};
    struct gates gates = {.tag = shard_tag(cache->shard)};
    if (!self.heap)
        *(atomic_load(&site_table) ? &gates.sited_below : &gates.plain_below) = SMALL_MOST + 1;
    return gates;
}

void thread_choose_path(void) {
    if (self.cache != &no_tcache) tcache_close(self.cache);
}

/* The next allocation reads the clock. */
static void end_burst(void) {
    ptrdiff_t *countdown = thread_countdown(), left = *countdown < 0 ? -1 : 0;
    self.counted_from -= *countdown - left;
    *countdown = left;
    self.burst = -self.counted_from;
}

static void read_clock(void);

struct tcache *thread_reopen_cache(void) {
    struct tcache *cache = self.cache;
    bool nudged;
    if (!tcache_open(cache, gates_for(cache), &nudged)) return NULL;
    if (nudged) {
        end_burst();
        read_clock();
    }
    if (asymmetric_enter(&cache->lock)) return cache;
    asymmetric_leave(&cache->lock);
    return NULL;
}

/* The thread that had an inherited cache never left its shard, so this one takes its place. */
static NOINLINE void make_cache(void) {
    unsigned shard = thread_shard();
    os_thread_watch(); /* the thread may have joined while the hook was being set up */
    if (self.stage == THREAD_ENDED || self.cache != &no_tcache) return;
    bool inherited;
    struct tcache *cache = tcache_acquire(&self, shard, &inherited);
    if (!cache) return;
    if (inherited) shard_leave(shard);
    self.shard = cache->shard;
    self.cache = cache;
    cache->countdown = self.countdown;
    self.reviewed_at = self.read_at;
    store_relaxed(&cache->active_at, self.read_at);
}

/* The clock */

/* True for one caller in each interval. */
static bool is_due(_Atomic uint32_t *last, uint32_t now, uint32_t interval) {
    uint32_t then = load_relaxed(last);
    return now - then >= interval && then - now > PAUSE_MS &&
           atomic_compare_exchange_strong(last, &then, now);
}

/* Whatever looks at every cache does so less often when there are thousands. */
static uint32_t sweep_interval(void) { return PAUSE_MS / 2 + (uint32_t)(tcaches_created() / 256); }

static void review_cache(uint32_t now) {
    uint32_t elapsed = now - self.reviewed_at;
    struct tcache *cache = thread_enter_cache();
    if (!cache) return;
    cache->refusals = 0;
    if (elapsed >= PERIOD_MS / 2) {
        self.reviewed_at = now;
        elapsed >= PERIOD_MS ? tcache_flush(cache) : tcache_review(cache);
    }
    asymmetric_leave(&cache->lock);
}

static void read_clock(void) {
    static _Atomic uint32_t last_theft;
    if (self.reading_clock) return;
    self.reading_clock = true;
    uint32_t now = os_milliseconds(), elapsed = now - self.read_at;
    self.read_at = now;
    if (self.cache == &no_tcache && self.stage != THREAD_ENDED && self.slow_calls >= UNCACHED_CALLS)
        make_cache();
    if (self.cache->refusals >= REFUSALS_TO_STEAL && is_due(&last_theft, now, sweep_interval()))
        tcaches_drain_idle(self.cache, now, PAUSE_MS / 2);
    if (elapsed) {
        if (self.cache != &no_tcache) store_relaxed(&self.cache->active_at, now);
        if (elapsed > PAUSE_MS) end_burst();
        review_cache(now);
        maintenance_by_clock(now);
    }
    self.reading_clock = false;
}

void thread_rearm(void) {
    size_t units =
        min_size((size_t)(self.burst > 0 ? self.burst / 4 : 0), CLOCK_MOST_BYTES / BLOCK_ALIGNMENT);
    if (load_relaxed(&sampler))
        units = min_size(units,
                         (size_t)(self.until_sample > 0 ? self.until_sample : 0) / BLOCK_ALIGNMENT);
    units =
        min_size(units, (size_t)(self.until_guard > 0 ? self.until_guard : 0) / BLOCK_ALIGNMENT);
    *thread_countdown() = self.counted_from = (ptrdiff_t)units;
}

bool thread_countdown_ends(void) {
    ptrdiff_t spent = self.counted_from - *thread_countdown();
    bool sampling = atomic_load_explicit(&sampler, memory_order_acquire);
    *thread_countdown() = self.counted_from = 0;
    if (self.burst < (ptrdiff_t)CLOCK_MOST_BYTES) self.burst += spent;
    if (self.until_guard >= 0) self.until_guard -= spent * (ptrdiff_t)BLOCK_ALIGNMENT;
    if (sampling) self.until_sample -= spent * (ptrdiff_t)BLOCK_ALIGNMENT;
    read_clock();
    thread_rearm();
    return sampling && self.until_sample < 0;
}

void thread_tick(void) {
    self.slow_frees = 0;
    if (unlikely(++self.slow_calls % CLOCK_SLOW_CALLS == 0)) read_clock();
    size_t growth = load_relaxed(&page_growth);
    if (likely(growth == self.growth_seen)) return;
    self.growth_seen = growth;
    maintenance_after_growth();
}

/* A thread that mostly frees may be about to sleep and leave much behind. So it sees to it that the
 * next allocation reads the clock, in this thread and in any that is quiet now. */
void thread_tick_after_free(size_t size) {
    static _Atomic uint32_t last_nudge;
    unsigned frees = self.slow_frees + 1 + (unsigned)min_size(size / USUAL_SPAN, CLOCK_SLOW_CALLS);
    thread_tick();
    self.slow_frees = frees;
    if (likely(self.slow_frees <= CLOCK_SLOW_CALLS)) return;
    self.slow_frees = 0;
    end_burst();
    if (tcaches_created() > (self.cache != &no_tcache) &&
        is_due(&last_nudge, self.read_at, sweep_interval()))
        tcaches_nudge(self.cache, self.read_at);
}

/* Beginning and end */

void thread_join(void) {
    engine_ensure_started();
    if (self.stage != THREAD_NEW) return;
    self.shard = shard_join();
    self.stage = THREAD_JOINED;
    os_thread_watch();
}

/* A brief thread leaves its blocks to the next. A busy one's may each pin a span, and nobody may
 * read the clock again. Other destructors and the C library still allocate after this, and are
 * served without a cache. */
static void thread_end(void) {
    private_thread_end();
    if (self.is_first) atomic_store(&first_thread_ended, true);
    if (self.stage != THREAD_JOINED) return;
    struct tcache *cache = self.slow_calls >= 8 * UNCACHED_CALLS ? thread_enter_cache() : NULL;
    if (cache) {
        tcache_empty(cache);
        asymmetric_leave(&cache->lock);
        transfer_flush();
    }
    cache = self.cache;
    self.countdown = *thread_countdown();
    self.stage = THREAD_ENDED;
    self.cache = &no_tcache;
    if (cache != &no_tcache) tcache_vacate(cache);
    shard_leave(self.shard);
}

void threads_start(void) { os_thread_on_exit(thread_end); }

void threads_reset_in_child(void) {
    tcaches_keep_only(self.cache);
    shards_keep_only(self.stage == THREAD_JOINED ? self.shard : MOST_SHARDS);
}

void thread_become_first(void) {
    self.is_first = true;
    atomic_store(&first_thread_ended, false);
    os_thread_watch();
    end_burst();
}
