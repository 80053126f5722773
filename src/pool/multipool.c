#include "pool/multipool.h"

#include "central/class.h"
#include "malloc/general.h"
#include "malloc/thread.h"
#include "meta/metadata.h"
#include "page/page.h"
#include "pool/growth.h"
#include "pool/loan.h"

#include <string.h>

#define STEP ((size_t)TARN_MULTIPOOL_STEP)
#define RECORD_BYTES sizeof(struct multipool)

/* Containers are judged by their bytes per element. From here on, the untouched rest of a huge page
 * adds less than a twentieth to that. */
#define FRUGAL_BYTES (24 * HUGE_PAGE_BYTES)

#define LEAST_OUTGROWN_BYTES MIB
_Static_assert(LEAST_OUTGROWN_BYTES > SMALL_MOST, "such a block has a run of its own");

enum { DEFAULT_MAX_SIZE = 128, MOST_MAX_SIZE = 1024 };

/* Larger blocks */

ALWAYS_INLINE void enlist(struct multipool *pool, struct ledger_entry *entry, void *block,
                          size_t size, bool raised_peak) {
    core_lock(&pool->core);
    ledger_add(&pool->ledger, entry, block, size);
    add_relaxed(&pool->core.outside_bytes, size);
    pool->raiser = raised_peak ? size : 0;
    ledger_unlock(&pool->ledger, &pool->core);
}

/* Stops the program unless the block is listed with this size. The caller holds the lock. */
ALWAYS_INLINE struct ledger_entry *unlist(struct multipool *pool, void *block, size_t size) {
    struct ledger_entry *entry = ledger_remove(&pool->ledger, block);
    if (likely(entry && entry->size == size)) return entry;
    core_unlock(&pool->core);
    if (!entry) slab_list_refuse(block);
    message_stop("wrong size: %p has %zu bytes, and was freed as a block of %zu", block,
                 entry->size, size);
}

static COLD void *borrow_large(struct multipool *pool, struct ledger_entry *entry, size_t alignment,
                               size_t size) {
    struct borrower borrower = {size, max_size(alignment, BLOCK_ALIGNMENT), &pool->lender};
    void *block = NULL;
    if (max_size(size, alignment) > PAGE_BYTES) return NULL;
    core_lock(&pool->core);
    if (loan_take(&pool->core.account, borrower, &block, 1)) {
        ledger_add(&pool->ledger, entry, block, size);
        pool->core.borrowed_bytes += size;
    }
    ledger_unlock(&pool->ledger, &pool->core);
    return block;
}

/* Counts the bytes before the block is asked for, so that the limit holds among threads too. */
static void *take_listed(struct multipool *pool, struct ledger_entry *entry, size_t alignment,
                         size_t size) {
    struct budget *budget = &pool->core.account.budget;
    size_t peak = budget_peak(budget);
    void *block;
    if (core_borrows_early(&pool->core, size) &&
        (block = borrow_large(pool, entry, alignment, size)))
        return block;
    for (struct attempts attempts = {0}; !budget_charge_bytes(budget, size);) {
        if (core_should_borrow(&pool->core, attempts) &&
            (block = borrow_large(pool, entry, alignment, size)))
            return block;
        if (!core_make_room(&pool->core, size, false, &attempts)) return NULL;
    }
    if ((block = general_allocate(size, alignment, false)))
        enlist(pool, entry, block, size, budget_peak(budget) > peak);
    else
        budget_refund(budget, size);
    return block;
}

static NOINLINE void *take_large(struct multipool *pool, size_t alignment, size_t size) {
    struct ledger_entry *entry =
        max_size(size, alignment) <= RUN_MOST_BYTES ? ledger_entry_create() : NULL;
    void *block = entry ? take_listed(pool, entry, alignment, size) : NULL;
    if (entry && !block) ledger_entry_destroy(entry);
    return block ? block : out_of_memory();
}

/* The block is unlisted meanwhile, since another thread may be given its old address. */
static void *resize_large(struct multipool *pool, void *block, size_t old_size, size_t size) {
    struct pool_core *core = &pool->core;
    size_t growth = excess_over(size, old_size);
    if (size > RUN_MOST_BYTES || (growth && !budget_obtain_bytes(&core->account.budget, growth)))
        return out_of_memory();
    core_lock(core);
    struct ledger_entry *entry = unlist(pool, block, old_size);
    subtract_relaxed(&core->outside_bytes, old_size);
    core_unlock(core);
    void *resized = general_resize(block, size);
    enlist(pool, entry, resized ? resized : block, resized ? size : old_size, false);
    budget_refund(&core->account.budget, resized ? excess_over(old_size, size) : growth);
    return resized;
}

/* An array that has just made way for a larger one, at a new peak, is seldom needed again. */
static void purge_and_free(void *block) {
    struct run *run = page_run(page_of(block));
    general_count_slack((struct large *)run, SIZE_MAX);
    page_mark(run_first(run), run, TAG_NONE);
    page_release_purged(run);
}

static NOINLINE void put_large(struct multipool *pool, void *block, size_t size) {
    struct pool_core *core = &pool->core;
    core_lock(core);
    struct ledger_entry *entry = unlist(pool, block, size);
    bool is_loan = unlikely(load_relaxed(&core->account.loans)) && ledger_is_loan(block);
    bool outgrown = size >= LEAST_OUTGROWN_BYTES && size < pool->raiser;
    pool->raiser = 0;
    if (is_loan) {
        loan_return(&core->account, block, size);
        core->borrowed_bytes -= size;
    } else {
        subtract_relaxed(&core->outside_bytes, size);
        budget_refund(&core->account.budget, size);
    }
    ledger_unlock(&pool->ledger, core);
    ledger_entry_destroy(entry);
    if (!is_loan) outgrown ? purge_and_free(block) : general_free(block);
}

static void free_all_large(struct multipool *pool) {
    struct pool_core *core = &pool->core;
    core_lock(core);
    budget_refund(&core->account.budget, load_relaxed(&core->outside_bytes));
    store_relaxed(&core->outside_bytes, 0);
    core->borrowed_bytes = 0;
    ledger_clear_and_unlock(&pool->ledger, core);
}

/* Allocating and freeing */

ALWAYS_INLINE void *take(struct multipool *pool, size_t alignment, size_t size) {
    size_t index = tarn_multipool_last_byte(alignment, size) / STEP;
    return index < pool->core.class_count ? core_take(&pool->core, index)
                                          : take_large(pool, alignment, size);
}

ALWAYS_INLINE void put(struct multipool *pool, void *block, size_t alignment, size_t size) {
    size_t index = tarn_multipool_last_byte(alignment, size) / STEP;
    if (index < pool->core.class_count)
        core_put(&pool->core, index, block);
    else
        put_large(pool, block, size);
}

static NOINLINE void *take_observed(struct multipool *pool, size_t alignment, size_t size) {
    struct pool_core *core = &pool->core;
    if (!core->watch) return sampled_allocate(core->sampled, take(pool, alignment, size), size, 1);
    size_t natural = align_up(size, STEP) % BLOCK_ALIGNMENT ? STEP : BLOCK_ALIGNMENT;
    return watch_allocate(core->watch, size, max_size(alignment, natural), false);
}

static NOINLINE void put_observed(struct multipool *pool, void *block, size_t alignment,
                                  size_t size) {
    sampled_free(pool->core.sampled, block);
    if (pool->core.watch)
        watch_free(pool->core.watch, block, size);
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

/* An observed block always moves, so that a stale pointer is caught and a sample has its size. */
void *tarn_multipool_realloc(tarn_multipool *handle, void *block, size_t old_size, size_t size) {
    struct multipool *pool = multipool_of(handle);
    if (!block || !size) return tarn_multipool_alloc(handle, size);
    size_t from = (old_size - 1) / STEP, to = (size - 1) / STEP;
    if (likely(!pool->observed)) {
        if (min_size(from, to) >= pool->core.class_count && !ledger_is_loan(block))
            return resize_large(pool, block, old_size, size);
        if (from < pool->core.class_count) slab_list_check(&pool->core.slabs[from], block);
        if (from == to && to < pool->core.class_count) return block;
    }
    void *moved = tarn_multipool_alloc(handle, size);
    if (!moved) return NULL;
    size_t kept = min_size(old_size, size);
    if (pool->core.watch && watch_size_of(pool->core.watch, block) != old_size) kept = 0;
    memcpy(moved, block, kept);
    tarn_multipool_free(handle, block, old_size);
    return moved;
}

/* The multipool as a whole */

static struct core_shape shape_of(size_t classes, bool shared) {
    return (struct core_shape){.classes = classes, .shared = shared, .sliced = true};
}

static size_t record_bytes(struct core_shape shape) {
    return RECORD_BYTES + core_extra_bytes(shape);
}

tarn_multipool *tarn_multipool_create(const tarn_multipool_options *options) {
    static const tarn_multipool_options defaults;
    if (!options) options = &defaults;
    if (options->max_size > MOST_MAX_SIZE || SETS_RESERVED(options)) return fail_with(EINVAL);

    unsigned shard = thread_shard();
    size_t max_size = align_up(options->max_size ? options->max_size : DEFAULT_MAX_SIZE, STEP);
    struct core_shape shape = shape_of(max_size / STEP, options->shared);
    struct multipool *pool = metadata_allocate(record_bytes(shape), shard);
    if (!pool) return out_of_memory();
    struct pool_core *core = &pool->core;
    if (watch_wanted(WATCH_MULTIPOOL) &&
        !(core->watch = watch_create(WATCH_MULTIPOOL, options->name, options->limit))) {
        metadata_free(pool, record_bytes(shape));
        return NULL;
    }

    if (!core->watch) core->sampled = sampled_open("pool", options->name);
    pool->observed = core->watch || core->sampled;
    core_start(core, shape, (char *)pool + RECORD_BYTES, options->limit, options->heap);
    core->account.frugal_below = FRUGAL_BYTES;
    for (size_t index = 0; index < shape.classes; index++) {
        bool is_inline = !core->sampled && index < COUNT_OF(pool->handle.fronts);
        growth_configure(&core->slabs[index], &core->account, (index + 1) * STEP, STEP, 0, 0);
        core->slabs[index].lender = (unsigned)index + 1; /* the next larger class wastes least */
        core_configure_cache(core, index, is_inline ? &pool->handle.fronts[index] : NULL);
    }
    for (size_t index = 0; shape.shared && index < COUNT_OF(pool->handle.fronts); index++)
        local_cache_seal_front(&pool->handle.fronts[index]);
    core_register(core, options->name);
    return &pool->handle;
}

void tarn_multipool_destroy(tarn_multipool *handle) {
    if (!handle) return;
    struct multipool *pool = multipool_of(handle);
    struct core_shape shape = shape_of(pool->core.class_count, pool->core.shared);
    sampled_free_after(pool->core.sampled, 0);
    free_all_large(pool);
    core_end(&pool->core);
    metadata_free(pool, record_bytes(shape));
}

void tarn_multipool_clear(tarn_multipool *handle) {
    struct pool_core *core = &multipool_of(handle)->core;
    if (core->watch) watch_rewind(core->watch, 0, END_RESET);
    sampled_free_after(core->sampled, 0);
    free_all_large(multipool_of(handle));
    core_lock_all(core);
    core_clear(core);
    core_unlock(core);
}

tarn_multipool_stats tarn_multipool_get_stats(tarn_multipool *handle) {
    struct pool_core *core = &multipool_of(handle)->core;
    core_lock(core);
    tarn_multipool_stats stats = {.blocks = multipool_of(handle)->ledger.table.count,
                                  .used = load_relaxed(&core->outside_bytes) + core->borrowed_bytes,
                                  .backing = account_bytes(&core->account)};
    for (size_t index = 0; index < core->class_count; index++) {
        size_t live = core_live(core, index);
        stats.blocks += live;
        stats.used += live * core->slabs[index].stride;
    }
    if (core->watch) {
        stats.blocks = watch_count(core->watch);
        stats.used = stats.backing = watch_bytes(core->watch);
    }
    stats.peak = max_size(
        core->watch ? watch_peak(core->watch) : budget_peak(&core->account.budget), stats.backing);
    core_unlock(core);
    return stats;
}

size_t tarn_multipool_trim(tarn_multipool *handle) {
    return core_trim(&multipool_of(handle)->core);
}
