#include "pool/multipool.h"

#include "central/class.h"
#include "malloc/general.h"
#include "malloc/thread.h"
#include "meta/metadata.h"
#include "page/page.h"
#include "pool/growth.h"

#define STEP ((size_t)TARN_MULTIPOOL_STEP)
#define RECORD_BYTES sizeof(struct multipool)

/* Containers are judged by their bytes per element. From here on, the untouched rest of a huge page
 * adds less than a twentieth to that. */
#define FRUGAL_BYTES (24 * HUGE_PAGE_BYTES)

#define LEAST_OUTGROWN_BYTES MIB
_Static_assert(LEAST_OUTGROWN_BYTES > SMALL_MOST, "such a block has a run of its own");

enum { DEFAULT_MAX_SIZE = 128, MOST_MAX_SIZE = 1024 };

/* Larger blocks */

/* Counts the bytes before the block is asked for, so that the limit holds among threads too. */
static bool charge(struct depot *depot, size_t size) {
    struct budget *budget = &depot->account.budget;
    if (size > min_size(budget_tightest(budget), RUN_MOST_BYTES)) return false;
    if (budget_charge_bytes(budget, size)) return true;
    depot_lock_all(depot);
    depot_reclaim(depot);
    depot_unlock(depot);
    return budget_charge_bytes(budget, size);
}

static NOINLINE void *take_large(struct multipool *pool, size_t alignment, size_t size) {
    struct depot *depot = &pool->depot;
    if (!charge(depot, size)) return out_of_memory();
    void *block = general_allocate(size, alignment, false);
    depot_lock(depot);
    bool listed = block && ledger_add(&pool->ledger, block, size);
    if (listed) {
        pool->raiser = account_bytes(&depot->account) > depot->account.peak ? size : 0;
        account_note_peak(&depot->account, account_bytes(&depot->account));
        add_relaxed(&depot->outside_bytes, size);
    }
    depot_unlock(depot);
    if (listed) return block;
    if (block) general_free(block);
    budget_refund(&depot->account.budget, size);
    return out_of_memory();
}

static void discharge(struct depot *depot, size_t size) {
    budget_refund(&depot->account.budget, size);
    subtract_relaxed(&depot->outside_bytes, size);
}

/* An array that has just made way for a larger one, at a new peak, is seldom needed again. */
static void purge_and_free(void *block) {
    struct run *run = page_run(page_of(block));
    general_count_slack((struct large *)run, SIZE_MAX);
    page_mark(run_first(run), run, TAG_NONE);
    page_release_purged(run);
}

static NOINLINE void put_large(struct multipool *pool, void *block, size_t size) {
    depot_lock(&pool->depot);
    size_t listed = ledger_remove(&pool->ledger, block);
    discharge(&pool->depot, listed);
    bool outgrown = size >= LEAST_OUTGROWN_BYTES && size < pool->raiser;
    pool->raiser = 0;
    depot_unlock(&pool->depot);
    if (!listed) store_refuse(block);
    if (listed != size)
        message_stop("wrong size: %p has %zu bytes, and was freed as a block of %zu", block, listed,
                     size);
    outgrown ? purge_and_free(block) : general_free(block);
}

static void free_all_large(struct multipool *pool) {
    depot_lock(&pool->depot);
    struct ledger ledger = pool->ledger;
    pool->ledger = (struct ledger){0};
    discharge(&pool->depot, load_relaxed(&pool->depot.outside_bytes));
    depot_unlock(&pool->depot);
    ledger_end(&ledger, general_free);
}

/* Allocating and freeing */

ALWAYS_INLINE void *take(struct multipool *pool, size_t alignment, size_t size) {
    size_t index = tarn_multipool_last_byte(alignment, size) / STEP;
    return index < pool->depot.store_count ? depot_take(&pool->depot, index)
                                           : take_large(pool, alignment, size);
}

ALWAYS_INLINE void put(struct multipool *pool, void *block, size_t alignment, size_t size) {
    size_t index = tarn_multipool_last_byte(alignment, size) / STEP;
    if (index < pool->depot.store_count)
        depot_put(&pool->depot, index, block);
    else
        put_large(pool, block, size);
}

static NOINLINE void *take_observed(struct multipool *pool, size_t alignment, size_t size) {
    struct depot *depot = &pool->depot;
    if (!depot->watch)
        return sampled_allocate(depot->sampled, take(pool, alignment, size), size, 1);
    size_t natural = align_up(size, STEP) % BLOCK_ALIGNMENT ? STEP : BLOCK_ALIGNMENT;
    return watch_allocate(depot->watch, size, max_size(alignment, natural), false);
}

static NOINLINE void put_observed(struct multipool *pool, void *block, size_t alignment,
                                  size_t size) {
    sampled_free(pool->depot.sampled, block);
    if (pool->depot.watch)
        watch_free(pool->depot.watch, block, size);
    else
        put(pool, block, alignment, size);
}

void *tarn_multipool_alloc_slowly(tarn_multipool *handle, size_t alignment, size_t size) {
    struct multipool *pool = multipool_of(handle);
    if (unlikely(!size || !is_power_of_two(alignment))) return fail_with(EINVAL);
    return unlikely(pool->observed) ? take_observed(pool, alignment, size)
                                    : take(pool, alignment, size);
}

void tarn_multipool_free_slowly(tarn_multipool *handle, void *block, size_t alignment,
                                size_t size) {
    struct multipool *pool = multipool_of(handle);
    if (unlikely(!block)) return;
    if (unlikely(pool->observed))
        put_observed(pool, block, alignment, size);
    else
        put(pool, block, alignment, size);
}

/* The multipool as a whole */

static size_t record_bytes(struct depot_shape shape) {
    return RECORD_BYTES + depot_extra_bytes(shape);
}

tarn_multipool *tarn_multipool_create(const tarn_multipool_options *options) {
    static const tarn_multipool_options defaults;
    if (!options) options = &defaults;
    if (options->max_size > MOST_MAX_SIZE || SETS_RESERVED(options)) return fail_with(EINVAL);

    unsigned shard = thread_shard();
    size_t max_size = align_up(options->max_size ? options->max_size : DEFAULT_MAX_SIZE, STEP);
    struct depot_shape shape = {.stores = max_size / STEP, .shared = options->shared};
    struct multipool *pool = metadata_allocate(record_bytes(shape), shard);
    if (!pool) return out_of_memory();
    struct depot *depot = &pool->depot;
    if (watch_wanted(WATCH_MULTIPOOL) &&
        !(depot->watch = watch_create(WATCH_MULTIPOOL, options->name, options->limit))) {
        metadata_free(pool, record_bytes(shape));
        return NULL;
    }

    if (!depot->watch) depot->sampled = sampled_open("pool", options->name);
    pool->observed = depot->watch || depot->sampled;
    depot_start(depot, shape, (char *)pool + RECORD_BYTES, options->limit);
    depot->account.frugal_below = FRUGAL_BYTES;
    for (size_t index = 0; index < shape.stores; index++) {
        bool is_inline = !depot->sampled && index < COUNT_OF(pool->handle.fronts);
        growth_configure(&depot->stores[index], &depot->account, (index + 1) * STEP, STEP, 0, 0);
        depot_configure_front(depot, index, is_inline ? &pool->handle.fronts[index] : NULL);
    }
    for (size_t index = 0; shape.shared && index < COUNT_OF(pool->handle.fronts); index++)
        front_seal_path(&pool->handle.fronts[index]);
    depot_register(depot, options->name);
    return &pool->handle;
}

void tarn_multipool_destroy(tarn_multipool *handle) {
    if (!handle) return;
    struct multipool *pool = multipool_of(handle);
    struct depot_shape shape = {.stores = pool->depot.store_count, .shared = pool->depot.shared};
    sampled_free_after(pool->depot.sampled, 0);
    free_all_large(pool);
    depot_end(&pool->depot);
    metadata_free(pool, record_bytes(shape));
}

void tarn_multipool_clear(tarn_multipool *handle) {
    struct depot *depot = &multipool_of(handle)->depot;
    if (depot->watch) watch_rewind(depot->watch, 0, END_RESET);
    sampled_free_after(depot->sampled, 0);
    free_all_large(multipool_of(handle));
    depot_lock_all(depot);
    depot_clear(depot);
    depot_unlock(depot);
}

tarn_multipool_stats tarn_multipool_get_stats(tarn_multipool *handle) {
    struct depot *depot = &multipool_of(handle)->depot;
    depot_lock(depot);
    tarn_multipool_stats stats = {.blocks = multipool_of(handle)->ledger.table.count,
                                  .used = load_relaxed(&depot->outside_bytes),
                                  .backing = account_bytes(&depot->account)};
    for (size_t index = 0; index < depot->store_count; index++) {
        size_t live = depot_live(depot, index);
        stats.blocks += live;
        stats.used += live * depot->stores[index].stride;
    }
    if (depot->watch) {
        stats.blocks = watch_count(depot->watch);
        stats.used = stats.backing = watch_bytes(depot->watch);
        depot->account.peak = watch_peak(depot->watch);
    }
    stats.peak = max_size(depot->account.peak, stats.backing);
    depot_unlock(depot);
    return stats;
}

size_t tarn_multipool_trim(tarn_multipool *handle) {
    depot_lock_all(&multipool_of(handle)->depot);
    return depot_trim_and_unlock(&multipool_of(handle)->depot);
}
