/* The beginning and the end of a pool. One in a caller's buffer is laid out like this:
 *
 *     | struct pool | slab list | cache set | stack | spans | bitmaps | object | object | ...
 */
#include "pool/pool.h"

#include "malloc/thread.h"
#include "meta/metadata.h"
#include "os/checker.h"
#include "pool/growth.h"

#include <string.h>

#define RECORD_BYTES sizeof(struct pool)
#define MOST_DEFAULT_ALIGNMENT ((size_t)16)

enum { BUFFER_STACK_SLOTS = 32, BUFFER_SPAN_BLOCKS = SPAN_MOST_BLOCKS / 64 * 64 };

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

static void start(struct pool *pool, struct core_shape shape, size_t size,
                  const tarn_pool_options *options) {
    struct pool_core *core = &pool->core;
    pool->plain = !options->construct && !options->finalize && !core->watch && !core->sampled &&
                  !(shape.shared && os_checker_is_blind());
    pool->size = size;
    pool->construct = options->construct;
    pool->finalize = options->finalize;
    pool->context = options->context;
    core_start(core, shape, (char *)pool + RECORD_BYTES, shape.buffer_backed ? 0 : options->limit,
               shape.buffer_backed ? NULL : options->heap);
    growth_configure(core->slabs, &core->account, stride_for(size, options),
                     alignment_for(size, options), options->initial, options->max_growth);
    core_configure_cache(core, 0, pool->plain ? &pool->handle.front : NULL);
    if (shape.shared) local_cache_seal_front(&pool->handle.front);
}

static size_t record_bytes(struct core_shape shape) {
    return RECORD_BYTES + core_extra_bytes(shape);
}

tarn_pool *tarn_pool_create(size_t size, const tarn_pool_options *options) {
    if (!options) options = &defaults;
    int fault = fault_in(size, options);
    if (fault) return fail_with(fault);

    unsigned shard = thread_shard();
    struct core_shape shape = {.classes = 1, .shared = options->shared};
    struct pool *pool = metadata_allocate(record_bytes(shape), shard);
    if (!pool) return out_of_memory();
    if (watch_wanted(WATCH_POOL)) {
        /* A watch counts no padding, so its limit is scaled to allow as many objects. */
        size_t limit = options->limit / stride_for(size, options) * size;
        pool->core.watch = watch_create(WATCH_POOL, options->name, limit);
        if (!pool->core.watch) {
            metadata_free(pool, record_bytes(shape));
            return NULL;
        }
    } else {
        pool->core.sampled = sampled_open("pool", options->name);
    }
    start(pool, shape, size, options);
    core_register(&pool->core, options->name);
    return &pool->handle;
}

void tarn_pool_destroy(tarn_pool *handle) {
    if (!handle) return;
    struct pool *pool = pool_of(handle);
    pool_finalize_all(pool);
    core_end(&pool->core);
    if (pool->core.slabs->buffer_spans) return;
    struct core_shape shape = {.classes = 1, .shared = pool->core.shared};
    metadata_free(pool, record_bytes(shape));
}

/* In a caller's buffer */

struct buffer_layout {
    uintptr_t spans, end; /* the part of the buffer that is left for spans, bitmaps and objects */
    size_t stride, alignment, span_blocks;
};

static size_t span_count(const struct buffer_layout *layout, size_t blocks) {
    return (blocks + layout->span_blocks - 1) / layout->span_blocks;
}

/* Spans that have a bitmap apart have a multiple of 64 blocks, so the bitmaps adjoin. */
static size_t bookkeeping_bytes(const struct buffer_layout *layout, size_t blocks) {
    bool apart = min_size(blocks, layout->span_blocks) > SPAN_INLINE_BLOCKS;
    return span_count(layout, blocks) * sizeof(struct span) + apart * align_up(blocks, 64) / 8;
}

static size_t objects_offset(const struct buffer_layout *layout, size_t blocks) {
    size_t bytes = bookkeeping_bytes(layout, blocks);
    return bytes + (-(layout->spans + bytes) & (layout->alignment - 1));
}

static size_t blocks_that_fit(const struct buffer_layout *layout) {
    size_t room = layout->end - layout->spans, fits = 0, fails = room / layout->stride + 1;
    while (fails - fits > 1) {
        size_t blocks = fits + (fails - fits) / 2;
        bool enough = objects_offset(layout, blocks) <= room - blocks * layout->stride;
        *(enough ? &fits : &fails) = blocks;
    }
    return fits;
}

/* The last span goes in first, so that objects are handed out from the lowest address. */
static void add_buffer_spans(struct slab_list *slabs, const struct buffer_layout *layout,
                             size_t blocks) {
    size_t count = span_count(layout, blocks);
    char *objects = (char *)layout->spans + objects_offset(layout, blocks);
    slabs->buffer_spans = memset((void *)layout->spans, 0, bookkeeping_bytes(layout, blocks));
    slabs->span_most = layout->span_blocks;
    uint64_t *bits = (uint64_t *)(slabs->buffer_spans + count);
    for (size_t index = count; index--;) {
        struct span *span = &slabs->buffer_spans[index];
        size_t first = index * slabs->span_most, size = min_size(blocks - first, slabs->span_most);
        span->run.pages = 1; /* it is no slice */
        span->run.start = objects + first * slabs->stride;
        uint64_t *own_bits = size > SPAN_INLINE_BLOCKS ? bits + first / 64 : NULL;
        slab_list_add(slabs, span_format_part(&span->run, slabs->stride, size, own_bits, slabs));
    }
    budget_charge(&slabs->account->budget, blocks * slabs->stride);
}

tarn_pool *tarn_pool_create_in(void *buffer, size_t buffer_size, size_t size,
                               const tarn_pool_options *options) {
    if (!options) options = &defaults;
    bool sane = buffer && buffer_size <= PTRDIFF_MAX && buffer_size < -(uintptr_t)buffer;
    int fault = sane ? fault_in(size, options) : EINVAL;
    if (fault) return fail_with(fault);

    struct core_shape shape = {.classes = 1, .shared = options->shared, .buffer_backed = true};
    size_t skipped = -(uintptr_t)buffer % _Alignof(max_align_t);
    size_t stack = align_up(record_bytes(shape), _Alignof(max_align_t));
    size_t header = stack + BUFFER_STACK_SLOTS * sizeof(void *);
    if (buffer_size < skipped + header) return out_of_memory();

    char *record = (char *)buffer + skipped;
    size_t stride = stride_for(size, options);
    size_t span_blocks = min_size(POOL_MOST_STRIDE / stride, BUFFER_SPAN_BLOCKS);
    struct buffer_layout layout = {.spans = (uintptr_t)record + header,
                                   .end = (uintptr_t)buffer + buffer_size,
                                   .stride = stride,
                                   .alignment = alignment_for(size, options),
                                   .span_blocks =
                                       span_blocks < 64 ? span_blocks : span_blocks / 64 * 64};
    size_t blocks = blocks_that_fit(&layout);
    if (!blocks) return out_of_memory();

    if (shape.shared) os_checker_ignore_races(record, header + objects_offset(&layout, blocks));
    struct pool *pool = memset(record, 0, stack);
    start(pool, shape, size, options);
    local_cache_offer_stack(pool->core.common->caches,
                            (struct cache_stack){(void *)(record + stack), BUFFER_STACK_SLOTS});
    add_buffer_spans(pool->core.slabs, &layout, blocks);
    core_register(&pool->core, options->name);
    return &pool->handle;
}
