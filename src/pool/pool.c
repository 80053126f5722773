/* Allocating from a pool, freeing to it, and asking about it. */
#include "pool/pool.h"

#include "os/checker.h"
#include "pool/growth.h"

/* One object */

static void *take_raw(struct pool *pool) {
    struct depot *depot = &pool->depot;
    if (!depot->watch) {
        void *object = depot_take(depot, 0);
        if (object) os_checker_note_reuse(object);
        return sampled_allocate(depot->sampled, object, pool->size, 1);
    }
    if (depot->stores->stride > budget_tightest(&depot->account.budget)) return out_of_memory();
    return watch_allocate(depot->watch, pool->size, depot->stores->alignment, false);
}

static void put_raw(struct pool *pool, void *object) {
    sampled_free(pool->depot.sampled, object);
    if (pool->depot.watch) {
        watch_free(pool->depot.watch, object, SIZE_UNKNOWN);
        return;
    }
    os_checker_note_free(object);
    depot_put(&pool->depot, 0, object);
}

static NOINLINE void *take_with_care(struct pool *pool) {
    if (pool->finalizing) return out_of_memory();
    void *object = take_raw(pool);
    if (!object || !pool->construct || pool->construct(object, pool->context)) return object;
    int error = errno;
    put_raw(pool, object);
    errno = error;
    return NULL;
}

static NOINLINE void put_with_care(struct pool *pool, void *object) {
    if (pool->finalizing) return;
    struct watch *watch = pool->depot.watch;
    if (pool->finalize && (!watch || watch_size_of(watch, object) != SIZE_UNKNOWN)) {
        int error = errno;
        pool->finalize(object, pool->context);
        errno = error;
    }
    put_raw(pool, object);
}

void *tarn_pool_alloc_slowly(tarn_pool *handle) {
    struct pool *pool = pool_of(handle);
    return likely(pool->plain) ? depot_take(&pool->depot, 0) : take_with_care(pool);
}

void tarn_pool_free_slowly(tarn_pool *handle, void *object) {
    struct pool *pool = pool_of(handle);
    if (unlikely(!object)) return;
    if (likely(pool->plain))
        depot_put(&pool->depot, 0, object);
    else
        put_with_care(pool, object);
}

/* Many objects. Each loop works on a copy of the front, which stays in registers. A thread that
 * has a lane of its own needs no lock for that. */

static size_t take_from_front(struct depot *depot, void **objects, size_t count) {
    struct lane *own = depot_enter(depot), *lane = own ? own : depot_lock_lane(depot);
    struct tarn_front front = *lane->fronts->path;
    size_t done = 0;
    while (done < count && tarn_front_take(&front, &objects[done])) done++;
    *lane->fronts->path = front;
    own ? asymmetric_leave(&own->door) : depot_unlock(depot);
    return done;
}

static size_t put_in_front(struct depot *depot, void *const *objects, size_t count) {
    struct lane *own = depot_enter(depot), *lane = own ? own : depot_lock_lane(depot);
    struct tarn_front front = *lane->fronts->path;
    size_t done = 0;
    while (done < count && tarn_front_put(&front, objects[done])) done++;
    *lane->fronts->path = front;
    own ? asymmetric_leave(&own->door) : depot_unlock(depot);
    return done;
}

int tarn_pool_alloc_bulk(tarn_pool *handle, void **objects, size_t count) {
    struct pool *pool = pool_of(handle);
    if (count > PTRDIFF_MAX / max_size(pool->depot.stores->stride, sizeof *objects))
        return fail_status(ENOMEM);
    for (size_t done = 0; done < count; done++) {
        if (pool->plain) done += take_from_front(&pool->depot, objects + done, count - done);
        if (done == count || (objects[done] = tarn_pool_alloc_slowly(handle))) continue;
        tarn_pool_free_bulk(handle, objects, done);
        return -1;
    }
    return 0;
}

void tarn_pool_free_bulk(tarn_pool *handle, void *const *objects, size_t count) {
    struct pool *pool = pool_of(handle);
    for (size_t done = 0; done < count; done++) {
        if (pool->plain) done += put_in_front(&pool->depot, objects + done, count - done);
        if (done < count) tarn_pool_free_slowly(handle, objects[done]);
    }
}

/* The pool as a whole */

static int reserve_watched(struct pool *pool, size_t count) {
    struct depot *depot = &pool->depot;
    size_t room = excess_over(budget_tightest(&depot->account.budget) / depot->stores->stride,
                              watch_count(depot->watch));
    return count <= room && growth_is_plausible(depot->stores, count) ? 0 : fail_status(ENOMEM);
}

int tarn_pool_reserve(tarn_pool *handle, size_t count) {
    struct depot *depot = &pool_of(handle)->depot;
    struct store *store = depot->stores;
    if (depot->watch) return reserve_watched(pool_of(handle), count);
    if (count > PTRDIFF_MAX / store->stride) return fail_status(ENOMEM);

    depot_lock(depot);
    size_t wanted = depot_live(depot, 0) + count, before = store->reserved;
    size_t missing = excess_over(wanted, load_relaxed(&store->capacity));
    size_t spare_bytes = store->spare_bytes;
    bool allowed =
        missing <= budget_tightest(&depot->account.budget) / store->stride && !store->lodged;
    store->reserved = max_size(before, wanted);
    depot_unlock(depot);

    if (!missing) return 0;
    if (allowed && growth_is_plausible(store, missing) &&
        depot_grow(depot, store, missing, true) >= missing)
        return 0;
    depot_lock(depot);
    if (store->reserved == wanted) store->reserved = before;
    store_undo_growth(store, spare_bytes);
    depot_unlock(depot);
    return fail_status(ENOMEM);
}

void tarn_pool_clear(tarn_pool *handle) {
    struct depot *depot = &pool_of(handle)->depot;
    pool_finalize_all(pool_of(handle));
    if (depot->watch) watch_rewind(depot->watch, 0, END_RESET);
    sampled_free_after(depot->sampled, 0);
    depot_lock_all(depot);
    depot_clear(depot);
    depot_unlock(depot);
}

bool tarn_pool_owns(tarn_pool *handle, const void *pointer) {
    struct depot *depot = &pool_of(handle)->depot;
    if (depot->watch) return watch_size_of(depot->watch, pointer) != SIZE_UNKNOWN;
    depot_lock_all(depot);
    bool live = store_has_taken(depot->stores, pointer);
    for (struct lane *lane = depot->common; live && lane; lane = lane_after(lane))
        live = !front_holds(lane->fronts, pointer);
    depot_unlock(depot);
    return live;
}

tarn_pool_stats tarn_pool_get_stats(tarn_pool *handle) {
    struct depot *depot = &pool_of(handle)->depot;
    tarn_pool_stats stats = {.object_size = depot->stores->stride};
    depot_lock(depot);
    if (depot->watch) {
        stats.live = stats.capacity = watch_count(depot->watch);
        stats.backing = stats.live * stats.object_size;
        depot->account.peak = watch_peak(depot->watch) / pool_of(handle)->size * stats.object_size;
    } else {
        stats.live = depot_live(depot, 0);
        stats.capacity = load_relaxed(&depot->stores->capacity);
        stats.backing = account_bytes(&depot->account);
    }
    stats.peak = max_size(depot->account.peak, stats.backing);
    depot_unlock(depot);
    return stats;
}

size_t tarn_pool_trim(tarn_pool *handle) {
    depot_lock_all(&pool_of(handle)->depot);
    return depot_trim_and_unlock(&pool_of(handle)->depot);
}
