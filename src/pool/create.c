/* The beginning and the end of a pool. One in a caller's buffer is laid out like this:
 *
 *     | struct pool | store | lane | stack | spans | bitmaps | object | object | ...
 */
#include "pool/pool.h"

#include "malloc/thread.h"
#include "meta/metadata.h"
#include "os/checker.h"
#include "pool/growth.h"

#include <string.h>

#define RECORD_BYTES sizeof(struct pool)
#define MOST_DEFAULT_ALIGNMENT ((size_t)16)

enum { LODGED_STACK_SLOTS = 32, LODGED_SPAN_BLOCKS = SPAN_MOST_BLOCKS / 64 * 64 };

static const tarn_pool_options defaults;

static size_t alignment_for(size_t size, const tarn_pool_options *options) {
    return options->align ? options->align : min_size(size & -size, MOST_DEFAULT_ALIGNMENT);
}

static size_t stride_for(size_t size, const tarn_pool_options *options) {
    return align_up(size, alignment_for(size, options));
}

/* An errno, or 0. */
static int fault_in(size_t size, const tarn_pool_options *options) {
    if (!size || (options->align && !is_power_of_two(options->align))) return EINVAL;
    if (SETS_RESERVED(options)) return EINVAL;
    if (size > POOL_MOST_STRIDE || options->align > POOL_MOST_STRIDE) return ENOMEM;
    size_t most = PTRDIFF_MAX / stride_for(size, options);
    return options->initial > most || options->max_growth > most ? ENOMEM : 0;
}

static void start(struct pool *pool, struct depot_shape shape, size_t size,
                  const tarn_pool_options *options) {
    struct depot *depot = &pool->depot;
    pool->plain = !options->construct && !options->finalize && !depot->watch && !depot->sampled &&
                  !(shape.shared && os_checker_is_blind());
    pool->size = size;
    pool->construct = options->construct;
    pool->finalize = options->finalize;
    pool->context = options->context;
    depot_start(depot, shape, (char *)pool + RECORD_BYTES, shape.lodged ? 0 : options->limit);
    growth_configure(depot->stores, &depot->account, stride_for(size, options),
                     alignment_for(size, options), options->initial, options->max_growth);
    depot_configure_front(depot, 0, pool->plain ? &pool->handle.front : NULL);
    if (shape.shared) front_seal_path(&pool->handle.front);
}

static size_t record_bytes(struct depot_shape shape) {
    return RECORD_BYTES + depot_extra_bytes(shape);
}

tarn_pool *tarn_pool_create(size_t size, const tarn_pool_options *options) {
    if (!options) options = &defaults;
    int fault = fault_in(size, options);
    if (fault) return fail_with(fault);

    unsigned shard = thread_shard();
    struct depot_shape shape = {.stores = 1, .shared = options->shared};
    struct pool *pool = metadata_allocate(record_bytes(shape), shard);
    if (!pool) return out_of_memory();
    if (watch_wanted(WATCH_POOL)) {
        /* A watch counts no padding, so its limit is scaled to allow as many objects. */
        size_t limit = options->limit / stride_for(size, options) * size;
        pool->depot.watch = watch_create(WATCH_POOL, options->name, limit);
        if (!pool->depot.watch) {
            metadata_free(pool, record_bytes(shape));
            return NULL;
        }
    } else {
        pool->depot.sampled = sampled_open("pool", options->name);
    }
    start(pool, shape, size, options);
    depot_register(&pool->depot, options->name);
    return &pool->handle;
}

void tarn_pool_destroy(tarn_pool *handle) {
    if (!handle) return;
    struct pool *pool = pool_of(handle);
    pool_finalize_all(pool);
    depot_end(&pool->depot);
    if (pool->depot.stores->lodged) return;
    struct depot_shape shape = {.stores = 1, .shared = pool->depot.shared};
    metadata_free(pool, record_bytes(shape));
}

/* In a caller's buffer */

struct lodging {
    uintptr_t spans, end; /* the part of the buffer that is left for spans, bitmaps and objects */
    size_t stride, alignment, span_blocks;
};

static size_t span_count(const struct lodging *lodging, size_t blocks) {
    return (blocks + lodging->span_blocks - 1) / lodging->span_blocks;
}

/* Spans that have a bitmap apart have a multiple of 64 blocks, so the bitmaps adjoin. */
static size_t bookkeeping_bytes(const struct lodging *lodging, size_t blocks) {
    bool apart = min_size(blocks, lodging->span_blocks) > SPAN_INLINE_BLOCKS;
    return span_count(lodging, blocks) * sizeof(struct span) + apart * align_up(blocks, 64) / 8;
}

static size_t objects_offset(const struct lodging *lodging, size_t blocks) {
    size_t bytes = bookkeeping_bytes(lodging, blocks);
    return bytes + (-(lodging->spans + bytes) & (lodging->alignment - 1));
}

static size_t blocks_that_fit(const struct lodging *lodging) {
    size_t room = lodging->end - lodging->spans, fits = 0, fails = room / lodging->stride + 1;
    while (fails - fits > 1) {
        size_t blocks = fits + (fails - fits) / 2;
        bool enough = objects_offset(lodging, blocks) <= room - blocks * lodging->stride;
        *(enough ? &fits : &fails) = blocks;
    }
    return fits;
}

/* The last span goes in first, so that objects are handed out from the lowest address. */
static void lodge(struct store *store, const struct lodging *lodging, size_t blocks) {
    size_t count = span_count(lodging, blocks);
    char *objects = (char *)lodging->spans + objects_offset(lodging, blocks);
    store->lodged = memset((void *)lodging->spans, 0, bookkeeping_bytes(lodging, blocks));
    store->span_most = lodging->span_blocks;
    uint64_t *bits = (uint64_t *)(store->lodged + count);
    for (size_t index = count; index--;) {
        struct span *span = &store->lodged[index];
        size_t first = index * store->span_most, size = min_size(blocks - first, store->span_most);
        span->run.start = objects + first * store->stride;
        uint64_t *own_bits = size > SPAN_INLINE_BLOCKS ? bits + first / 64 : NULL;
        store_add(store, span_format_part(&span->run, store->stride, size, own_bits, store));
    }
    budget_charge(&store->account->budget, blocks * store->stride);
}

tarn_pool *tarn_pool_create_in(void *buffer, size_t buffer_size, size_t size,
                               const tarn_pool_options *options) {
    if (!options) options = &defaults;
    bool sane = buffer && buffer_size <= PTRDIFF_MAX && buffer_size < -(uintptr_t)buffer;
    int fault = sane ? fault_in(size, options) : EINVAL;
    if (fault) return fail_with(fault);

    struct depot_shape shape = {.stores = 1, .shared = options->shared, .lodged = true};
    size_t skipped = -(uintptr_t)buffer % _Alignof(max_align_t);
    size_t stack = align_up(record_bytes(shape), _Alignof(max_align_t));
    size_t header = stack + LODGED_STACK_SLOTS * sizeof(void *);
    if (buffer_size < skipped + header) return out_of_memory();

    char *record = (char *)buffer + skipped;
    size_t stride = stride_for(size, options);
    size_t span_blocks = min_size(POOL_MOST_STRIDE / stride, LODGED_SPAN_BLOCKS);
    struct lodging lodging = {.spans = (uintptr_t)record + header,
                              .end = (uintptr_t)buffer + buffer_size,
                              .stride = stride,
                              .alignment = alignment_for(size, options),
                              .span_blocks =
                                  span_blocks < 64 ? span_blocks : span_blocks / 64 * 64};
    size_t blocks = blocks_that_fit(&lodging);
    if (!blocks) return out_of_memory();

    if (shape.shared) os_checker_ignore_races(record, header + objects_offset(&lodging, blocks));
    struct pool *pool = memset(record, 0, stack);
    start(pool, shape, size, options);
    front_lend_stack(pool->depot.common->fronts, (struct tarn_slot *)(record + stack),
                     LODGED_STACK_SLOTS);
    lodge(pool->depot.stores, &lodging, blocks);
    depot_register(&pool->depot, options->name);
    return &pool->handle;
}
