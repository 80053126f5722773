#include "pool/depot.h"

#include "malloc/thread.h"
#include "meta/metadata.h"
#include "page/purge.h"
#include "pool/growth.h"
#include "runtime/maintenance.h"

static bool is_lodged(const struct depot *depot) { return depot->stores->lodged; }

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
            continue;
        }
        if (added && !needed) break;
        if (bytes > growth_span_bytes(store, 1))
            most = 1;
        else if (!maintenance_make_room(bytes, attempt++))
            break;
    }
    return added;
}

/* The slow paths */

/* Before it fails, it looks in the other lanes, and gives up what the other stores can spare. */
static COLD void *take_last(struct depot *depot, size_t index) {
    struct pool_front *front = &depot->common->fronts[index];
    depot_lock_all(depot);
    depot_drain(depot);
    void *object = front_refill(front, &depot->stores[index]);
    if (!object) depot_reclaim(depot);
    if (depot->seats) front_drain(front, &depot->stores[index]);
    depot_unlock(depot);
    return object;
}

static void unlock_and_tend(struct depot *depot) {
    depot_unlock(depot);
    if (!is_lodged(depot)) thread_tick();
}

void *depot_take_slow(struct depot *depot, size_t index) {
    struct store *store = &depot->stores[index];
    for (;;) {
        struct pool_front *front = &depot_lock_lane(depot)->fronts[index];
        void *object;
        if (tarn_front_take(front->path, &object)) {
            depot_unlock(depot);
            return object;
        }
        object = front_refill(front, store);
        unlock_and_tend(depot);
        if (object) return object;

        size_t step = growth_step(store), before = account_bytes(&depot->account);
        if (step > store->span_most && !store->lodged && !growth_is_plausible(store, step))
            step = store->span_most;
        if (depot_grow(depot, store, step, false)) continue;
        if ((object = take_last(depot, index))) return object;
        if (account_bytes(&depot->account) >= before) return out_of_memory();
    }
}

void depot_put_slow(struct depot *depot, size_t index, void *object) {
    struct pool_front *front = &depot_lock_lane(depot)->fronts[index];
    if (tarn_front_put(front->path, object)) {
        depot_unlock(depot);
        return;
    }
    front_overflow(front, &depot->stores[index], object);
    unlock_and_tend(depot);
}

/* The depot as a whole */

void depot_drain(struct depot *depot) {
    for (struct lane *lane = depot->common; lane; lane = lane_after(lane))
        for (size_t index = 0; index < depot->store_count; index++)
            front_drain(&lane->fronts[index], &depot->stores[index]);
}

void depot_reclaim(struct depot *depot) {
    depot_drain(depot);
    for (size_t index = 0; index < depot->store_count; index++)
        store_shed(&depot->stores[index], 0);
}

size_t depot_live(struct depot *depot, size_t index) {
    struct store *store = &depot->stores[index];
    size_t live = load_relaxed(&store->taken);
    for (struct lane *lane = depot->common; lane; lane = lane_after(lane))
        live = excess_over(live, front_count(&lane->fronts[index], store->stride));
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
    depot_unlock(depot);
    if (is_lodged(depot)) return 0;

    /* Releasing may purge by itself. */
    purged += excess_over(before, page_counts().resident) * PAGE_BYTES;
    return purged + purge_all(false);
}

/* As an owner */

static size_t trim(struct owner *owner) {
    struct depot *depot = (struct depot *)owner;
    depot_lock_all(depot);
    size_t purged = reclaim_and_hollow(depot), before = page_counts().resident;
    depot_unlock(depot);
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
        .name = "pool", .measure = measure, .each_lock = depot_each_lock, .trim = trim};
    if (depot->shared || name)
        owner_register(&depot->owner, depot->shared ? &shared : &named, name);
}

/* Beginning and end */

static size_t seats_bytes(struct depot_shape shape) {
    return shape.shared && !shape.lodged ? THREAD_INDEX_COUNT * sizeof(struct lane *) : 0;
}

size_t depot_extra_bytes(struct depot_shape shape) {
    return shape.stores * sizeof(struct store) + lane_bytes(shape.stores) + seats_bytes(shape);
}

void depot_start(struct depot *depot, struct depot_shape shape, char *extra, size_t limit) {
    depot->shared = shape.shared;
    depot->lock.rank = RANK_OWNER;
    depot->store_count = shape.stores;
    depot->stores = (struct store *)extra;
    depot->common = (struct lane *)(depot->stores + shape.stores);
    if (seats_bytes(shape)) depot->seats = (void *)(depot->common->fronts + shape.stores);
    budget_init(&depot->account.budget, NULL, limit);
}

void depot_configure_front(struct depot *depot, size_t index, struct tarn_front *path) {
    front_configure(&depot->common->fronts[index], depot->shared ? NULL : path,
                    depot->stores[index].stride, depot->seats);
}

void depot_end(struct depot *depot) {
    if (depot->owner.kind) owner_unregister(&depot->owner);
    if (depot->watch) watch_destroy(depot->watch);
    sampled_close(depot->sampled);
    forget_reserves(depot);
    depot_clear(depot);
    if (is_lodged(depot)) return;
    depot_reclaim(depot);
    growth_release_spans(&depot->account.retired);
    for (struct lane *lane = depot->common, *next; lane; lane = next) {
        next = lane_after(lane);
        for (size_t index = 0; index < depot->store_count; index++)
            front_free_stack(&lane->fronts[index]);
        if (lane != depot->common) metadata_free(lane, lane_bytes(depot->store_count));
    }
}
