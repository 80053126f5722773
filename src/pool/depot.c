#include "pool/depot.h"

#include "heap/upkeep.h"
#include "pool/growth.h"
#include "span/run_cache.h"
#include "span/shard.h"

static bool is_lodged(const struct depot *depot) { return depot->stores->lodged; }

static struct pool_front *front_in(struct depot *depot, size_t lane, size_t index) {
    return &depot_lane(depot, lane)->fronts[index];
}

/* Locks */

static void each_lock(struct owner *owner, void (*action)(struct lock *)) {
    struct depot *depot = (struct depot *)owner;
    for (size_t lane = 0; lane < depot->lane_count; lane++) action(&depot_lane(depot, lane)->lock);
    action(&depot->lock);
}

/* Also leaves `count` lanes from `lane` on. */
static void unlock_with_lanes(struct depot *depot, struct lane *lane, size_t count) {
    struct list retired = depot->account.retired;
    depot->account.retired = (struct list){0};
    if (depot->shared) lock_release(&depot->lock);
    for (; count--; lane = (struct lane *)((char *)lane + depot->lane_bytes))
        depot_leave(depot, lane);
    growth_release_spans(&retired);
}

void depot_unlock(struct depot *depot) { unlock_with_lanes(depot, NULL, 0); }

void depot_lock_all(struct depot *depot) {
    if (depot->shared) each_lock(&depot->owner, lock_acquire);
}

void depot_unlock_all(struct depot *depot) {
    unlock_with_lanes(depot, depot_lane(depot, 0), depot->lane_count);
}

/* Growing */

/* Another thread may have used up the budget since the span was planned. */
static bool adopt(struct depot *depot, struct store *store, struct span *span) {
    struct account *account = &depot->account;
    depot_lock(depot);
    bool fits = budget_charge(&account->budget, run_bytes(&span->run));
    if (fits) {
        account_note_peak(account, account_bytes(account));
        run_mark(&span->run, TAG_POOL);
        store_add(store, span);
    } else {
        list_push_back(&account->retired, &span->run.link);
    }
    depot_unlock(depot);
    return fits;
}

size_t depot_grow(struct depot *depot, struct store *store, size_t wanted, bool needed) {
    size_t added = 0, most = SIZE_MAX, blocks;
    unsigned attempt = 0;
    if (store->lodged) return 0;
    while (added < wanted && (blocks = growth_plan(store, min_size(wanted - added, most)))) {
        struct span *span = growth_take_span(store, blocks);
        size_t bytes = growth_span_bytes(store, blocks);
        if (span) {
            if (adopt(depot, store, span)) added += blocks;
        } else if (added && !needed) {
            break;
        } else if (bytes > growth_span_bytes(store, 1)) {
            most = 1;
        } else if (!upkeep_make_room(bytes, attempt++)) {
            break;
        }
    }
    return added;
}

/* The slow paths */

static void *take_or_refill(struct pool_front *front, struct store *store) {
    void *object;
    return tarn_front_take(front->path, &object) ? object : front_refill(front, store);
}

/* Before it fails, it looks in the other lanes, and gives up what the other stores can spare. Sets
 * `hope` if that has left room to grow. */
static COLD void *take_last(struct depot *depot, size_t index, bool *hope) {
    depot_lock_all(depot);
    size_t before = account_bytes(&depot->account);
    depot_drain(depot);
    void *object = front_refill(front_in(depot, 0, index), &depot->stores[index]);
    if (!object) depot_reclaim(depot);
    *hope = account_bytes(&depot->account) < before;
    depot_unlock_all(depot);
    return object;
}

void *depot_refill(struct depot *depot, struct lane *lane, size_t index) {
    struct store *store = &depot->stores[index];
    for (;; lane = depot_enter(depot)) {
        depot_lock(depot);
        void *object = take_or_refill(&lane->fronts[index], store);
        unlock_with_lanes(depot, lane, 1);
        if (!is_lodged(depot)) thread_tend();
        if (object) return object;

        size_t step = growth_step(store);
        if (step > store->span_most && !store->lodged && !growth_is_plausible(store, step))
            step = store->span_most;
        if (depot_grow(depot, store, step, false)) continue;

        bool hope;
        if ((object = take_last(depot, index, &hope))) return object;
        if (!hope) break;
    }
    return out_of_memory();
}

void depot_overflow(struct depot *depot, struct lane *lane, size_t index, void *object) {
    depot_lock(depot);
    front_overflow(&lane->fronts[index], &depot->stores[index], object);
    unlock_with_lanes(depot, lane, 1);
    if (!is_lodged(depot)) thread_tend();
}

/* The depot as a whole */

void depot_drain(struct depot *depot) {
    for (size_t lane = 0; lane < depot->lane_count; lane++)
        for (size_t index = 0; index < depot->store_count; index++)
            front_drain(front_in(depot, lane, index), &depot->stores[index]);
}

void depot_reclaim(struct depot *depot) {
    depot_drain(depot);
    for (size_t index = 0; index < depot->store_count; index++)
        store_shed(&depot->stores[index], 0);
}

size_t depot_live(struct depot *depot, size_t index) {
    struct store *store = &depot->stores[index];
    size_t live = load_relaxed(&store->taken);
    for (size_t lane = 0; lane < depot->lane_count; lane++)
        live = excess_over(live, front_count(front_in(depot, lane, index), store->stride));
    return live;
}

/* Draining is what catches a stray pointer among the last frees. */
void depot_clear(struct depot *depot) {
    depot_drain(depot);
    for (size_t index = 0; index < depot->store_count; index++) store_clear(&depot->stores[index]);
}

static void forget_reserves(struct depot *depot) {
    for (size_t index = 0; index < depot->store_count; index++) depot->stores[index].reserved = 0;
}

static size_t reclaim_and_hollow(struct depot *depot) {
    size_t purged = 0;
    depot_reclaim(depot);
    for (size_t index = 0; index < depot->store_count; index++)
        purged += store_hollow(&depot->stores[index]);
    return purged;
}

size_t depot_trim_and_unlock(struct depot *depot) {
    forget_reserves(depot);
    size_t purged = reclaim_and_hollow(depot), before = page_counts().resident;
    depot_unlock_all(depot);
    if (is_lodged(depot)) return 0;

    /* Releasing and flushing may purge by themselves. */
    run_caches_flush(false);
    purged += excess_over(before, page_counts().resident) * PAGE_BYTES;
    return purged + page_trim();
}

/* As an owner */

static size_t trim(struct owner *owner) {
    struct depot *depot = (struct depot *)owner;
    depot_lock_all(depot);
    size_t purged = reclaim_and_hollow(depot), before = page_counts().resident;
    depot_unlock_all(depot);
    return purged + excess_over(before, page_counts().resident) * PAGE_BYTES;
}

static void measure(struct owner *owner, size_t *live, size_t *backing) {
    struct depot *depot = (struct depot *)owner;
    if (depot->watch) {
        *live = *backing = watch_bytes(depot->watch);
        return;
    }
    *live = load_relaxed(&depot->outside_bytes);
    for (size_t index = 0; index < depot->store_count; index++)
        *live += depot_live(depot, index) * depot->stores[index].stride;
    *backing = account_bytes(&depot->account);
}

void depot_register(struct depot *depot, const char *name) {
    static const struct owner_kind named = {.name = "pool", .measure = measure};
    static const struct owner_kind shared = {
        .name = "pool", .measure = measure, .each_lock = each_lock, .trim = trim};
    if (depot->shared || name)
        owner_register(&depot->owner, depot->shared ? &shared : &named, name);
}

/* Beginning and end */

static unsigned lane_count(struct depot_shape shape) {
    return shape.shared && !shape.lodged ? shard_count : 1;
}

/* Processors fetch cache lines in pairs, so lanes that are to stay apart need two. */
static size_t lane_bytes(struct depot_shape shape) {
    size_t bytes = sizeof(struct lane) + shape.stores * sizeof(struct pool_front);
    return lane_count(shape) > 1 ? align_up(bytes, (size_t)2 * CACHE_LINE) : bytes;
}

size_t depot_extra_bytes(struct depot_shape shape) {
    return lane_count(shape) * lane_bytes(shape) + shape.stores * sizeof(struct store);
}

void depot_start(struct depot *depot, struct depot_shape shape, char *extra, size_t limit) {
    depot->shared = shape.shared;
    depot->lane_count = lane_count(shape);
    depot->lane_bytes = lane_bytes(shape);
    depot->store_count = shape.stores;
    depot->lanes = extra;
    depot->stores = (struct store *)depot_lane(depot, depot->lane_count);
    budget_init(&depot->account.budget, NULL, limit);
}

void depot_configure_fronts(struct depot *depot, size_t index, struct tarn_front *path) {
    for (size_t lane = 0; lane < depot->lane_count; lane++)
        front_configure(front_in(depot, lane, index), depot->shared ? NULL : path,
                        depot->stores[index].stride, depot->lane_count > 1);
}

void depot_end(struct depot *depot) {
    if (depot->owner.kind) owner_unregister(&depot->owner);
    if (depot->watch) watch_destroy(depot->watch);
    forget_reserves(depot);
    depot_clear(depot);
    if (is_lodged(depot)) return;
    depot_reclaim(depot);
    growth_release_spans(&depot->account.retired);
    for (size_t lane = 0; lane < depot->lane_count; lane++)
        for (size_t index = 0; index < depot->store_count; index++)
            front_free_stack(front_in(depot, lane, index));
}
