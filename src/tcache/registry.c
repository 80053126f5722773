#include "tcache/registry.h"

#include "meta/metadata.h"
#include "os/barrier.h"
#include "tcache/capacity.h"
#include "tcache/transfer.h"

#include <string.h>

struct lock drain_lock = {.rank = RANK_DRAIN}, tcaches_lock = {.rank = RANK_CACHES};
_Atomic(struct tcache *) newest_tcache;
static _Atomic size_t created;

/* Under tcaches_lock. */
static struct table_node *buckets[256];
static struct table by_owner = {.buckets = buckets, .capacity = COUNT_OF(buckets)};
static struct tcache *vacant[MOST_SHARDS];

/* Owning */

static void set_owner(struct tcache *cache, const void *owner) {
    cache->node.key = (uintptr_t)owner;
    table_insert(&by_owner, &cache->node);
}

struct tcache *tcache_acquire(const void *owner, unsigned shard, bool *inherited) {
    lock_acquire(&tcaches_lock);
    struct table_node *node = table_find(&by_owner, (uintptr_t)owner);
    struct tcache *cache = node ? (void *)((char *)node - offsetof(struct tcache, node)) : NULL;
    *inherited = cache;
    if (!cache && (cache = vacant[shard])) {
        vacant[shard] = cache->next_vacant;
        set_owner(cache, owner);
    }
    lock_release(&tcaches_lock);
    if (*inherited) tcache_close(cache);
    if (cache || !(cache = metadata_allocate_lasting(sizeof *cache))) return cache;

    cache->shard = shard;
    lock_acquire(&tcaches_lock);
    set_owner(cache, owner);
    cache->older = load_relaxed(&newest_tcache);
    atomic_store(&newest_tcache, cache);
    add_relaxed(&created, 1);
    lock_release(&tcaches_lock);
    return cache;
}

static void make_vacant(struct tcache *cache) {
    table_remove(&by_owner, &cache->node);
    cache->node.key = 0;
    cache->next_vacant = vacant[cache->shard];
    vacant[cache->shard] = cache;
}

void tcache_vacate(struct tcache *cache) {
    tcache_close(cache);
    lock_acquire(&tcaches_lock);
    make_vacant(cache);
    lock_release(&tcaches_lock);
}

size_t tcaches_created(void) { return load_relaxed(&created); }

/* Opening and closing */

static bool claim(struct tcache *cache) {
    return !atomic_exchange_explicit(&cache->claimed, true, memory_order_acquire);
}

static void unclaim(struct tcache *cache) {
    atomic_store_explicit(&cache->claimed, false, memory_order_release);
}

static void set_gates(struct tcache *cache, struct gates gates) {
    store_relaxed(&cache->plain_below, gates.plain_below);
    store_relaxed(&cache->sited_below, gates.sited_below);
    store_relaxed(&cache->tag, gates.tag);
}

bool tcache_open(struct tcache *cache, struct gates gates, bool *nudged) {
    if (!claim(cache)) return false;
    bool flush = cache->drain_wanted;
    *nudged = cache->nudged;
    cache->nudged = cache->drain_wanted = false;
    asymmetric_open(&cache->lock);
    set_gates(cache, gates);
    unclaim(cache);
    if (flush && asymmetric_enter(&cache->lock)) tcache_flush(cache);
    asymmetric_leave(&cache->lock);
    return true;
}

/* The owner needs no barrier to notice this, and so no claim. */
void tcache_close(struct tcache *cache) {
    set_gates(cache, (struct gates){0});
    atomic_store_explicit(&cache->lock.open, false, memory_order_release);
}

static void close_claimed(struct tcache *cache) {
    cache->nudged = true;
    set_gates(cache, (struct gates){0});
    asymmetric_close(&cache->lock);
}

void tcaches_nudge(const struct tcache *own, uint32_t now) {
    if (locks_bypassed || !lock_try(&drain_lock)) return;
    EACH_TCACHE(cache) {
        if (cache == own || !load_relaxed(&cache->lock.open)) continue;
        if (load_relaxed(&cache->active_at) == now || !claim(cache)) continue;
        close_claimed(cache);
        unclaim(cache);
    }
    lock_release(&drain_lock);
}

/* Draining */

/* Closes a claimed cache, and adds it to a chain. One whose owner cannot be shut out is asked to
 * drain itself instead. */
static bool close_into(struct asymmetric_lock **chain, struct tcache *cache) {
    close_claimed(cache);
    if (cache->lock.closing && !os_barrier_available) {
        cache->drain_wanted = true;
        return false;
    }
    cache->lock.next = *chain;
    *chain = &cache->lock;
    return true;
}

/* This claims one cache at a time, so that it holds up nobody if it is preempted. Only the holder
 * of drain_lock closes other threads' caches, so one that is closed after the barrier either was
 * before it, or its owner has closed it.
 *
 * A thread that holds every lock must not wait for an owner, which may be waiting for one. */
void tcaches_drain_idle(const struct tcache *own, uint32_t now, uint32_t milliseconds) {
    struct asymmetric_lock *chain = NULL;
    bool needs_barrier = false;
    if (locks_bypassed || !lock_try(&drain_lock)) return;
    EACH_TCACHE(cache) {
        int32_t idle = (int32_t)(now - load_relaxed(&cache->active_at));
        bool stale = idle >= (int32_t)milliseconds || idle < -(int32_t)milliseconds - PERIOD_MS;
        if (cache == own || !stale || !load_relaxed(&cache->capacity) || !claim(cache)) continue;
        needs_barrier |= close_into(&chain, cache) && cache->lock.closing;
        unclaim(cache);
    }
    if (needs_barrier) asymmetric_barrier();
    for (; chain; chain = chain->next) {
        struct tcache *cache = (struct tcache *)chain;
        if (!claim(cache)) continue;
        if (asymmetric_is_shut(chain)) tcache_flush(cache);
        unclaim(cache);
    }
    lock_release(&drain_lock);
}

void tcaches_drain_all(struct tcache *own) {
    struct asymmetric_lock *chain = NULL;
    lock_acquire(&drain_lock);
    if (own != &no_tcache) tcache_close(own);
    EACH_TCACHE(cache) {
        if (!load_relaxed(&cache->capacity) || (locks_bypassed && cache != own)) continue;
        for (unsigned spins = 0; !claim(cache); spins++)
            spins < LOCK_SPINS ? cpu_relax() : os_sleep(1);
        if (!close_into(&chain, cache)) unclaim(cache);
    }
    asymmetric_await(chain);
    for (; chain; chain = chain->next) {
        tcache_flush((struct tcache *)chain);
        unclaim((struct tcache *)chain);
    }
    transfer_flush();
    lock_release(&drain_lock);
}

/* All caches */

size_t tcaches_count(size_t blocks[CLASS_COUNT]) {
    size_t pages = 0;
    transfer_count_blocks(blocks);
    EACH_TCACHE(cache) {
        if (!load_relaxed(&cache->capacity)) continue;
        tcache_count_blocks(cache, blocks);
        pages += load_relaxed(&cache->large.pages);
    }
    return pages;
}

size_t tcaches_large_slack(void) {
    size_t bytes = load_relaxed(&no_tcache.large_slack);
    EACH_TCACHE(cache) bytes += load_relaxed(&cache->large_slack);
    return bytes <= PTRDIFF_MAX ? bytes : 0;
}

static void abandon_blocks(struct tcache *cache) {
    for (struct stack *stack = cache->stacks; stack < cache->stacks + BIN_COUNT; stack++)
        if (stack->newest || stack->top || stack->full || stack->capacity)
            *stack = (struct stack){0};
    memset(cache->has_array, 0, sizeof cache->has_array);
    memset(&cache->large, 0, sizeof cache->large);
    capacity_change(cache, load_relaxed(&cache->capacity), 0);
}

/* The child has a beginning of each thread's stores, so a cache that is not busy is whole. */
void tcaches_keep_only(const struct tcache *own) {
    EACH_TCACHE(cache) {
        if (cache == own) continue;
        if (load_relaxed(&cache->lock.busy)) abandon_blocks(cache);
        tcache_close(cache);
        cache->lock.closing = false;
        asymmetric_leave(&cache->lock);
        unclaim(cache);
        if (cache->node.key) make_vacant(cache);
    }
}
