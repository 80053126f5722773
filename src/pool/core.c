#include "pool/core.h"

#include "malloc/thread.h"
#include "meta/metadata.h"
#include "page/purge.h"
#include "pool/growth.h"
#include "runtime/maintenance.h"

static bool is_buffer_backed(const struct pool_core *core) { return core->slabs->buffer_spans; }

/* Growing */

/* Another thread may have used up the budget since the span was planned. */
static bool adopt(struct pool_core *core, struct slab_list *slabs, struct span *span) {
    struct account *account = &core->account;
    core_lock(core);
    bool fits = budget_charge(&account->budget, run_bytes(&span->run));
    if (fits) {
        account_note_peak(account, account_bytes(account));
        run_mark(&span->run, TAG_POOL);
        slab_list_add(slabs, span);
    } else {
        list_push_back(&account->retired, &span->run.link);
    }
    core_unlock(core);
    return fits;
}

size_t core_grow(struct pool_core *core, struct slab_list *slabs, size_t wanted, bool needed) {
    size_t added = 0, most = SIZE_MAX, blocks;
    unsigned attempt = 0;
    if (slabs->buffer_spans) return 0;
    while (added < wanted && (blocks = growth_plan(slabs, min_size(wanted - added, most)))) {
        struct span *span = growth_take_span(slabs, blocks);
        size_t bytes = growth_span_bytes(slabs, blocks);
        if (span) {
            if (adopt(core, slabs, span)) added += blocks;
            continue;
        }
        if (added && !needed) break;
        if (bytes > growth_span_bytes(slabs, 1))
            most = 1;
        else if (!maintenance_make_room(bytes, attempt++))
            break;
    }
    return added;
}

/* The slow paths */

/* Before it fails, it looks in the other cache sets, and gives up what the other slab lists can
 * spare. */
static COLD void *take_last(struct pool_core *core, size_t index) {
    struct local_cache *cache = &core->common->caches[index];
    core_lock_all(core);
    core_drain(core);
    void *object = local_cache_refill(cache, &core->slabs[index]);
    if (!object) core_reclaim(core);
    if (core->by_thread) local_cache_drain(cache, &core->slabs[index]);
    core_unlock(core);
    return object;
}

static void unlock_and_tick(struct pool_core *core) {
    core_unlock(core);
    if (!is_buffer_backed(core)) thread_tick();
}

void *core_take_slow(struct pool_core *core, size_t index) {
    struct slab_list *slabs = &core->slabs[index];
    for (;;) {
        struct local_cache *cache = &core_lock_cache_set(core)->caches[index];
        void *object;
        if (tarn_front_take(cache->front, &object)) {
            core_unlock(core);
            return object;
        }
        object = local_cache_refill(cache, slabs);
        unlock_and_tick(core);
        if (object) return object;

        size_t step = growth_step(slabs), before = account_bytes(&core->account);
        if (step > slabs->span_most && !slabs->buffer_spans && !growth_is_plausible(slabs, step))
            step = slabs->span_most;
        if (core_grow(core, slabs, step, false)) continue;
        if ((object = take_last(core, index))) return object;
        if (account_bytes(&core->account) >= before) return out_of_memory();
    }
}

void core_put_slow(struct pool_core *core, size_t index, void *object) {
    struct local_cache *cache = &core_lock_cache_set(core)->caches[index];
    if (tarn_front_put(cache->front, object)) {
        core_unlock(core);
        return;
    }
    local_cache_overflow(cache, &core->slabs[index], object);
    unlock_and_tick(core);
}

/* The pool core as a whole */

void core_drain(struct pool_core *core) {
    for (struct cache_set *set = core->common; set; set = cache_set_after(set))
        for (size_t index = 0; index < core->class_count; index++)
            local_cache_drain(&set->caches[index], &core->slabs[index]);
}

void core_reclaim(struct pool_core *core) {
    core_drain(core);
    for (size_t index = 0; index < core->class_count; index++)
        slab_list_shed(&core->slabs[index], 0);
}

size_t core_live(struct pool_core *core, size_t index) {
    struct slab_list *slabs = &core->slabs[index];
    size_t live = load_relaxed(&slabs->taken);
    for (struct cache_set *set = core->common; set; set = cache_set_after(set))
        live = excess_over(live, local_cache_count(&set->caches[index], slabs->stride));
    return live;
}

/* Draining is what catches a stray pointer among the last frees. */
void core_clear(struct pool_core *core) {
    core_drain(core);
    for (size_t index = 0; index < core->class_count; index++) slab_list_clear(&core->slabs[index]);
}

static void forget_reserves(struct pool_core *core) {
    for (size_t index = 0; index < core->class_count; index++) core->slabs[index].reserved = 0;
}

static size_t reclaim_and_purge(struct pool_core *core) {
    size_t purged = 0;
    core_reclaim(core);
    for (size_t index = 0; index < core->class_count; index++)
        purged += slab_list_purge(&core->slabs[index]);
    return purged;
}

size_t core_trim_and_unlock(struct pool_core *core) {
    forget_reserves(core);
    size_t purged = reclaim_and_purge(core), before = page_counts().resident;
    core_unlock(core);
    if (is_buffer_backed(core)) return 0;

    /* Releasing may purge by itself. */
    purged += excess_over(before, page_counts().resident) * PAGE_BYTES;
    return purged + purge_all(false);
}

/* As an owner */

static size_t trim(struct owner *owner) {
    struct pool_core *core = (struct pool_core *)owner;
    core_lock_all(core);
    size_t purged = reclaim_and_purge(core), before = page_counts().resident;
    core_unlock(core);
    return purged + excess_over(before, page_counts().resident) * PAGE_BYTES;
}

static void measure(struct owner *owner, size_t *live, size_t *backing) {
    struct pool_core *core = (struct pool_core *)owner;
    if (core->watch) {
        *live = *backing = watch_bytes(core->watch);
        return;
    }
    *live = load_relaxed(&core->outside_bytes);
    for (size_t index = 0; index < core->class_count; index++)
        *live += core_live(core, index) * core->slabs[index].stride;
    *backing = account_bytes(&core->account);
}

static struct lock *measure_lock(struct owner *owner) { return &((struct pool_core *)owner)->lock; }

void core_register(struct pool_core *core, const char *name) {
    static const struct owner_kind named = {.name = "pool", .measure = measure};
    static const struct owner_kind shared = {.name = "pool",
                                             .measure = measure,
                                             .each_lock = core_each_lock,
                                             .trim = trim,
                                             .measure_lock = measure_lock};
    if (core->shared || name) owner_register(&core->owner, core->shared ? &shared : &named, name);
}

/* Beginning and end */

static size_t by_thread_bytes(struct core_shape shape) {
    return shape.shared && !shape.buffer_backed ? THREAD_INDEX_COUNT * sizeof(struct cache_set *)
                                                : 0;
}

size_t core_extra_bytes(struct core_shape shape) {
    return shape.classes * sizeof(struct slab_list) + cache_set_bytes(shape.classes) +
           by_thread_bytes(shape);
}

void core_start(struct pool_core *core, struct core_shape shape, char *extra, size_t limit) {
    core->shared = shape.shared;
    core->lock.rank = RANK_OWNER;
    core->class_count = shape.classes;
    core->slabs = (struct slab_list *)extra;
    core->common = (struct cache_set *)(core->slabs + shape.classes);
    if (by_thread_bytes(shape)) core->by_thread = (void *)(core->common->caches + shape.classes);
    budget_init(&core->account.budget, NULL, limit);
}

void core_configure_cache(struct pool_core *core, size_t index, struct tarn_front *front) {
    local_cache_configure(&core->common->caches[index], core->shared ? NULL : front,
                          core->slabs[index].stride, core->by_thread);
}

void core_end(struct pool_core *core) {
    if (core->owner.kind) owner_unregister(&core->owner);
    if (core->watch) watch_destroy(core->watch);
    sampled_close(core->sampled);
    forget_reserves(core);
    core_clear(core);
    if (is_buffer_backed(core)) return;
    core_reclaim(core);
    growth_release_spans(&core->account.retired);
    for (struct cache_set *set = core->common, *next; set; set = next) {
        next = cache_set_after(set);
        for (size_t index = 0; index < core->class_count; index++)
            local_cache_free_stack(&set->caches[index]);
        if (set != core->common) metadata_free(set, cache_set_bytes(core->class_count));
    }
}
