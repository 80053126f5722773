/* Allocating from a pool, freeing to it, and asking about it. */
#include "pool/pool.h"

#include "os/checker.h"
#include "page/page.h"
#include "pool/purged.h"

/* One object */

static void *take_raw(struct pool *pool) {
    struct pool_core *core = &pool->core;
    if (!core->watch) {
        void *object = core_take(core, 0);
        if (object) os_checker_note_reuse(object);
        return sampled_allocate(core->sampled, object, pool->size, 1);
    }
    if (core->slabs->stride > budget_tightest(&core->account.budget)) return out_of_memory();
    return watch_allocate(core->watch, pool->size, core->slabs->alignment, false);
}

static void put_raw(struct pool *pool, void *object) {
    sampled_free(pool->core.sampled, object);
    if (pool->core.watch) {
        watch_free(pool->core.watch, object, SIZE_UNKNOWN);
        return;
    }
    os_checker_note_free(object);
    core_put(&pool->core, 0, object);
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
    struct watch *watch = pool->core.watch;
    if (!watch) slab_list_check(pool->core.slabs, object);
    if (pool->finalize && (!watch || watch_size_of(watch, object) != SIZE_UNKNOWN)) {
        int error = errno;
        pool->finalize(object, pool->context);
        errno = error;
    }
    put_raw(pool, object);
}

void *tarn_pool_alloc_slowly(tarn_pool *handle) {
    struct pool *pool = pool_of(handle);
    return likely(pool->plain) ? core_take(&pool->core, 0) : take_with_care(pool);
}

void tarn_pool_free_slowly(tarn_pool *handle, void *object) {
    struct pool *pool = pool_of(handle);
    if (unlikely(!object)) return;
    if (likely(pool->plain))
        core_put(&pool->core, 0, object);
    else
        put_with_care(pool, object);
}

/* Many objects. Each loop works on a copy of the local cache, which stays in registers. A thread
 * that has a cache set of its own needs no lock for that. */

static size_t take_from_cache(struct pool_core *core, void **objects, size_t count) {
    struct cache_set *own = core_enter(core), *set = own ? own : core_lock_cache_set(core);
    struct tarn_front copy = *set->caches->front;
    size_t done = 0;
    while (done < count && tarn_front_take(&copy, &objects[done])) done++;
    *set->caches->front = copy;
    own ? asymmetric_leave(&own->lock) : core_unlock(core);
    return done;
}

static size_t put_in_cache(struct pool_core *core, void *const *objects, size_t count) {
    struct cache_set *own = core_enter(core), *set = own ? own : core_lock_cache_set(core);
    struct tarn_front copy = *set->caches->front;
    size_t done = 0;
    while (done < count && tarn_front_put(&copy, objects[done])) done++;
    *set->caches->front = copy;
    own ? asymmetric_leave(&own->lock) : core_unlock(core);
    return done;
}

int tarn_pool_alloc_bulk(tarn_pool *handle, void **objects, size_t count) {
    struct pool *pool = pool_of(handle);
    if (count > PTRDIFF_MAX / max_size(pool->core.slabs->stride, sizeof *objects))
        return fail_status(ENOMEM);
    for (size_t done = 0; done < count; done++) {
        if (pool->plain) done += take_from_cache(&pool->core, objects + done, count - done);
        if (done == count || (objects[done] = tarn_pool_alloc_slowly(handle))) continue;
        tarn_pool_free_bulk(handle, objects, done);
        return -1;
    }
    return 0;
}

void tarn_pool_free_bulk(tarn_pool *handle, void *const *objects, size_t count) {
    struct pool *pool = pool_of(handle);
    for (size_t done = 0; done < count; done++) {
        if (pool->plain) done += put_in_cache(&pool->core, objects + done, count - done);
        if (done < count) tarn_pool_free_slowly(handle, objects[done]);
    }
}

/* The pool as a whole */

static int reserve_watched(struct pool *pool, size_t count) {
    struct pool_core *core = &pool->core;
    size_t room = excess_over(budget_tightest(&core->account.budget) / core->slabs->stride,
                              watch_count(core->watch));
    return count <= room && growth_is_plausible(core->slabs, count) ? 0 : fail_status(ENOMEM);
}

/* Has so many blocks paid for, which may mean charging again for purged spans. */
static bool pay_for(struct pool_core *core, size_t blocks) {
    struct slab_list *slabs = core->slabs;
    for (struct attempts attempts = {0}; core_grow(core, slabs, blocks);) {
        core_lock_all(core);
        size_t refused = purged_refill_up_to(slabs, blocks);
        bool done = slab_list_paid_capacity(slabs) >= blocks;
        core_unlock(core);
        if (done) return true;
        if (refused &&
            !core_make_room(core, refused, !page_limit_allows(pages_for(refused)), &attempts))
            break;
    }
    return false;
}

int tarn_pool_reserve(tarn_pool *handle, size_t count) {
    struct pool_core *core = &pool_of(handle)->core;
    struct slab_list *slabs = core->slabs;
    if (core->watch) return reserve_watched(pool_of(handle), count);
    if (count > PTRDIFF_MAX / slabs->stride) return fail_status(ENOMEM);

    core_lock(core);
    size_t wanted = core_live(core, 0) + count, before = slabs->reserved;
    size_t missing = excess_over(wanted, load_relaxed(&slabs->capacity));
    size_t spare_bytes = slabs->spare_bytes;
    bool paid = slab_list_paid_capacity(slabs) >= wanted;
    bool allowed =
        missing <= budget_tightest(&core->account.budget) / slabs->stride && !slabs->buffer_spans;
    slabs->reserved = max_size(before, wanted);
    core_unlock(core);

    if (paid || (allowed && growth_is_plausible(slabs, missing) && pay_for(core, wanted))) return 0;
    core_lock(core);
    if (slabs->reserved == wanted) slabs->reserved = before;
    slab_list_undo_growth(slabs, spare_bytes);
    core_unlock(core);
    return fail_status(ENOMEM);
}

void tarn_pool_clear(tarn_pool *handle) {
    struct pool_core *core = &pool_of(handle)->core;
    pool_finalize_all(pool_of(handle));
    if (core->watch) watch_rewind(core->watch, 0, END_RESET);
    sampled_free_after(core->sampled, 0);
    core_lock_all(core);
    core_clear(core);
    core_unlock(core);
}

bool tarn_pool_owns(tarn_pool *handle, const void *pointer) {
    struct pool_core *core = &pool_of(handle)->core;
    if (core->watch) return watch_size_of(core->watch, pointer) != SIZE_UNKNOWN;
    core_lock_all(core);
    bool live = slab_list_has_taken(core->slabs, pointer);
    for (struct cache_set *set = core->common; live && set; set = cache_set_after(set))
        live = !local_cache_holds(set->caches, pointer);
    core_unlock(core);
    return live;
}

tarn_pool_stats tarn_pool_get_stats(tarn_pool *handle) {
    struct pool_core *core = &pool_of(handle)->core;
    tarn_pool_stats stats = {.object_size = core->slabs->stride};
    core_lock(core);
    if (core->watch) {
        stats.live = stats.capacity = watch_count(core->watch);
        stats.backing = stats.live * stats.object_size;
        stats.peak = watch_peak(core->watch) / pool_of(handle)->size * stats.object_size;
    } else {
        stats.live = core_live(core, 0);
        stats.capacity = load_relaxed(&core->slabs->capacity);
        stats.backing = account_bytes(&core->account);
        stats.peak = max_size(budget_peak(&core->account.budget), stats.backing);
    }
    core_unlock(core);
    return stats;
}

size_t tarn_pool_trim(tarn_pool *handle) { return core_trim(&pool_of(handle)->core); }
