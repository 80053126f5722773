#include "pool/core.h"

#include "heap/private.h"
#include "malloc/thread.h"
#include "meta/metadata.h"
#include "page/purge.h"
#include "pool/purged.h"
#include "pool/slice.h"
#include "runtime/maintenance.h"

static bool is_buffer_backed(const struct pool_core *core) { return core->slabs->buffer_spans; }

static size_t slab_list_count(const struct pool_core *core) {
    return core->class_count + (core->account.slices != NULL);
}

/* Giving back */

/* The slices come last, since the classes give theirs to them. */
static void retire_spares(struct pool_core *core) {
    for (size_t index = 0; index < slab_list_count(core); index++)
        slab_list_shed(&core->slabs[index], 0);
}

size_t core_unlock_and_count(struct pool_core *core) {
    size_t before = core->account.retired.first ? page_counts().resident : 0;
    core_unlock(core);
    return before ? excess_over(before, page_counts().resident) * PAGE_BYTES : 0;
}

/* Returns the bytes that went to the system. */
static NOINLINE size_t give_back(struct pool_core *core) {
    core_close(core);
    core_lock(core);
    core_drain(core);
    retire_spares(core);
    core->account.unlent_until = 0;
    size_t bytes = core_unlock_and_count(core);

    core_lock(core);
    for (struct slab_list *slabs = core->slabs; slabs < core->slabs + core->class_count; slabs++) {
        /* Other threads' frees could keep this going for ever. */
        size_t turns = account_bytes(&core->account) / os_page_size + 1;
        for (struct purge purge; turns-- && purged_begin(slabs, &purge);) {
            core_unlock(core);
            purged_purge_copy(&purge);
            core_lock(core);
            bytes += purged_end(slabs, &purge);
        }
    }
    core_unlock(core);
    core_reopen(core);
    return bytes;
}

static void give_back_to_budget(struct budget *budget) {
    give_back((struct pool_core *)((char *)budget - offsetof(struct pool_core, account.budget)));
}

/* Growing */

/* Another thread may have used up the budget since the span was planned. */
static bool adopt(struct pool_core *core, struct slab_list *slabs, struct span *span) {
    struct account *account = &core->account;
    core_lock(core);
    bool fits = budget_charge(&account->budget, run_bytes(&span->run));
    if (fits) {
        run_mark(&span->run, TAG_POOL);
        slab_list_add(slabs, span);
    } else {
        list_push_back(&account->retired, &span->run.link);
    }
    core_unlock(core);
    return fits;
}

/* Adds spans for up to `wanted` blocks, and returns how many they have. If that is too few, sets
 * `engine_refused` unless it was the budget that did. */
static size_t add_spans(struct pool_core *core, struct slab_list *slabs, size_t wanted,
                        bool *engine_refused) {
    size_t added = 0, most = SIZE_MAX, blocks;
    *engine_refused = false;
    while (added < wanted && (blocks = growth_plan(slabs, min_size(wanted - added, most)))) {
        struct span *span = growth_take_span(slabs, blocks);
        if (span) {
            if (adopt(core, slabs, span)) added += blocks;
        } else if (growth_span_bytes(slabs, blocks) > growth_span_bytes(slabs, 1)) {
            most = 1;
        } else {
            *engine_refused = true;
            break;
        }
    }
    return added;
}

bool core_make_room(struct pool_core *core, size_t bytes, bool engine_refused,
                    struct attempts *attempts) {
    if (!engine_refused)
        return budget_make_room(&core->account.budget, bytes, bytes, attempts->budget++);
    if (!core->shared) give_back(core); /* the process reaches only shared ones */
    return maintenance_make_room(bytes, attempts->engine++);
}

bool core_grow(struct pool_core *core, struct slab_list *slabs, size_t capacity) {
    bool engine_refused;
    for (struct attempts attempts = {0};;) {
        size_t missing = excess_over(capacity, load_relaxed(&slabs->capacity));
        size_t added = add_spans(core, slabs, missing, &engine_refused);
        if (added >= missing) return true;
        if (!core_make_room(core, growth_span_bytes(slabs, 1), engine_refused, &attempts))
            return false;
    }
}

/* The slow paths */

static NOINLINE void unlock_and_deepen(struct pool_core *core, struct local_cache *cache) {
    size_t depth = cache->wanted;
    core_unlock(core);
    struct cache_stack stack = cache_stack_create(depth);
    core_lock(core);
    stack = local_cache_offer_stack(cache, stack);
    core_unlock(core);
    cache_stack_destroy(stack);
}

static void unlock_and_tick(struct pool_core *core, struct local_cache *cache) {
    unlikely(cache->wanted) ? unlock_and_deepen(core, cache) : core_unlock(core);
    if (!is_buffer_backed(core)) thread_tick();
}

/* NULL if the slab list has to grow. */
ALWAYS_INLINE void *take_without_growth(struct pool_core *core, size_t index) {
    struct local_cache *cache = &core_lock_cache_set(core)->caches[index];
    void *object;
    if (tarn_front_take(cache->front, &object)) {
        core_unlock(core);
        return object;
    }
    object = local_cache_refill(cache, &core->slabs[index]);
    unlock_and_tick(core, cache);
    return object;
}

/* Takes an object from among those that other threads keep. */
static COLD void *take_from_others(struct pool_core *core, size_t index) {
    struct local_cache *cache = &core->common->caches[index];
    core_lock_all(core);
    core_drain(core);
    void *object = local_cache_refill(cache, &core->slabs[index]);
    local_cache_drain(cache, &core->slabs[index]);
    core_unlock(core);
    return object;
}

/* Half of a limit is spent, and a third of that on holes. Growing on would put a survivor on every
 * page, and leave none for large blocks. */
bool core_borrows_early(struct pool_core *core, size_t size) {
    const struct account *account = &core->account;
    size_t bytes = account_bytes(account);
    if (likely(!account->slices || account_room(account) > bytes)) return false;
    core_lock(core);
    size_t used = load_relaxed(&core->outside_bytes) + core->borrowed_bytes;
    for (struct slab_list *slabs = core->slabs; slabs < account->slices; slabs++)
        used += load_relaxed(&slabs->taken) * slabs->stride + slabs->spare_bytes;
    bool hopeless = size >= account->unlent_size && bytes < account->unlent_until;
    core_unlock(core);
    return !hopeless && used < bytes - bytes / 3;
}

static COLD void *borrow(struct pool_core *core, size_t index) {
    struct local_cache *cache = &core_lock_cache_set(core)->caches[index];
    void *object = local_cache_borrow(cache, &core->slabs[index]);
    unlock_and_tick(core, cache);
    return object;
}

static NOINLINE void *grow_and_take(struct pool_core *core, size_t index) {
    if (is_buffer_backed(core)) return out_of_memory();
    void *object = NULL;
    for (struct attempts attempts = {0}; !object; object = take_without_growth(core, index)) {
        if (core_borrows_early(core, core->slabs[index].stride) && (object = borrow(core, index)))
            break;
        struct slab_list *slabs = &core->slabs[index];
        if (slices_suit(slabs)) slabs = core->account.slices;
        size_t step = growth_step(slabs);
        if (step > slabs->span_most && !growth_is_plausible(slabs, step)) step = slabs->span_most;
        bool engine_refused;
        if (add_spans(core, slabs, step, &engine_refused)) continue;
        if (core_should_borrow(core, attempts) && (object = borrow(core, index))) break;
        if (core->by_thread && (object = take_from_others(core, index))) break;
        if (!core_make_room(core, growth_span_bytes(slabs, 1), engine_refused, &attempts))
            return out_of_memory();
    }
    return object;
}

void *core_take_slow(struct pool_core *core, size_t index) {
    void *object = take_without_growth(core, index);
    return likely(object) ? object : grow_and_take(core, index);
}

void core_put_slow(struct pool_core *core, size_t index, void *object) {
    struct local_cache *cache = &core_lock_cache_set(core)->caches[index];
    if (tarn_front_put(cache->front, object)) {
        core_unlock(core);
        return;
    }
    local_cache_overflow(cache, &core->slabs[index], object);
    unlock_and_tick(core, cache);
}

/* The pool core as a whole */

void core_drain(struct pool_core *core) {
    for (struct cache_set *set = core->common; set; set = cache_set_after(set))
        for (size_t index = 0; index < core->class_count; index++)
            local_cache_drain(&set->caches[index], &core->slabs[index]);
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
    store_relaxed(&core->account.loans, 0);
}

static void forget_reserves(struct pool_core *core) {
    for (size_t index = 0; index < core->class_count; index++) core->slabs[index].reserved = 0;
}

size_t core_trim(struct pool_core *core) {
    core_lock(core);
    forget_reserves(core);
    core_unlock(core);
    size_t bytes = give_back(core);
    return is_buffer_backed(core) ? 0 : bytes + purge_all(false);
}

/* As an owner */

static size_t trim(struct owner *owner) { return give_back((struct pool_core *)owner); }

static void measure(struct owner *owner, size_t *live, size_t *backing) {
    struct pool_core *core = (struct pool_core *)owner;
    if (core->watch) {
        *live = *backing = watch_bytes(core->watch);
        return;
    }
    *live = load_relaxed(&core->outside_bytes) + core->borrowed_bytes;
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
    if (core->account.budget.parent) budget_join_parent(&core->account.budget);
}

/* Beginning and end */

static size_t by_thread_bytes(struct core_shape shape) {
    return shape.shared && !shape.buffer_backed ? THREAD_INDEX_COUNT * sizeof(struct cache_set *)
                                                : 0;
}

size_t core_extra_bytes(struct core_shape shape) {
    return (shape.classes + shape.sliced) * sizeof(struct slab_list) +
           cache_set_bytes(shape.classes) + by_thread_bytes(shape);
}

void core_start(struct pool_core *core, struct core_shape shape, char *extra, size_t limit,
                tarn_heap *heap) {
    static const struct budget_kind unshared = {.give_back = give_back_to_budget};
    static const struct budget_kind shared = {.give_back = give_back_to_budget,
                                              .give_back_to_others = give_back_to_budget};
    core->shared = shape.shared;
    core->lock.rank = RANK_OWNER;
    core->class_count = shape.classes;
    core->slabs = core->account.classes = (struct slab_list *)extra;
    core->common = (struct cache_set *)(core->slabs + shape.classes + shape.sliced);
    if (by_thread_bytes(shape)) core->by_thread = (void *)(core->common->caches + shape.classes);
    budget_init(&core->account.budget, private_budget(heap), limit);
    core->account.budget.kind = shape.shared ? &shared : &unshared;
    if (core->watch && heap) watch_draw_on(core->watch, private_budget(heap));
    if (shape.sliced) growth_configure_slices(&core->slabs[shape.classes], &core->account);
}

void core_configure_cache(struct pool_core *core, size_t index, struct tarn_front *front) {
    local_cache_configure(&core->common->caches[index], core->shared ? NULL : front,
                          core->slabs[index].stride, core->by_thread);
}

void core_end(struct pool_core *core) {
    sampled_close(core->sampled);
    core_lock_all(core); /* trims can still find it */
    forget_reserves(core);
    core_clear(core);
    retire_spares(core);
    core_unlock(core);
    if (core->account.budget.parent) budget_leave_parent(&core->account.budget);
    if (core->owner.kind) owner_unregister(&core->owner);
    if (core->watch) watch_destroy(core->watch);
    if (is_buffer_backed(core)) return;
    for (struct cache_set *set = core->common, *next; set; set = next) {
        next = cache_set_after(set);
        for (size_t index = 0; index < core->class_count; index++)
            cache_stack_destroy(local_cache_stack(&set->caches[index]));
        if (set != core->common) metadata_free(set, cache_set_bytes(core->class_count));
    }
}
