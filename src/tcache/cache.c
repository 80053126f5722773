/* Refilling and emptying the stacks of a cache, and deciding how deep each should be.
 *
 * A stack starts with no room at all. It doubles when it has missed often enough to be worth the
 * memory, and halves when idle. */
#include "tcache/cache.h"

#include "central/central.h"
#include "central/relay.h"
#include "meta/metadata.h"
#include "tcache/ration.h"
#include "tcache/shelf.h"

#include <string.h>

enum { HIGHEST_ORDER = 9, DRAINING_ORDER = 4, LARGEST_NODE_CLASS = 3 };
#define FIRST_STACK_BYTES KIB
#define MOST_STACK_BYTES (256 * KIB)
#define BYTES_WORTH_A_MISS (2 * KIB)

static void *const nothing;
#define NO_ARRAY ((void **)&nothing)

const struct cache empty_cache;
_Static_assert(sizeof(struct cache) <= 4 * KIB, "records come in powers of two");

struct lock caches_lock;
static struct list caches;

static size_t class_of_stack(size_t stack) { return stack % CLASS_COUNT; }
static size_t room_at(unsigned order) { return ((size_t)1 << order) - 1; }

static size_t bytes_at(size_t stack, unsigned order) {
    return room_at(order) * classes.size[class_of_stack(stack)];
}

static unsigned order_of(const struct cache *cache, size_t stack) {
    return cache->use[stack].order;
}

UNSYNCHRONISED static size_t depth_of(const struct cache *cache, size_t stack) {
    size_t unused =
        ((uintptr_t)cache->top[stack] - (uintptr_t)cache->limit[stack]) / sizeof(void *);
    return excess_over(((size_t)1 << cache->use[stack].order) - 1, unused);
}

static void set_top(struct cache *cache, size_t stack, void **top) {
    cache->top[stack] = top;
    cache->newest[stack] = *top;
}

/* Forgets the `count` blocks under the `kept` newest, which are all the others. */
static void stack_drop(struct cache *cache, size_t stack, size_t kept, size_t count) {
    void **top = cache->top[stack];
    if (kept) memmove(top + count, top, kept * sizeof *top);
    set_top(cache, stack, top + count);
}

/* Returns the oldest blocks, so that at most `kept` are left. The result is central_return's. */
static bool stack_spill(struct cache *cache, size_t stack, size_t kept) {
    size_t count = excess_over(depth_of(cache, stack), kept);
    if (!count) return false;
    bool mostly_free = central_return(class_of_stack(stack), cache->top[stack] + kept, count);
    stack_drop(cache, stack, kept, count);
    return mostly_free;
}

static bool is_foreign(const struct cache *cache, const void *block) {
    return page_tag(page_of(block)) >> TAG_SHARD_SHIFT != cache_shard(cache);
}

/* Offers the older half of a full stack to the relay, if its blocks seem to come from elsewhere. */
static bool stack_pass_on(struct cache *cache, size_t stack) {
    size_t room = room_at(order_of(cache, stack)), kept = room / 2, count = room - kept;
    if (stack < FIRST_RELAYED_CLASS || stack >= CLASS_COUNT || !count) return false;
    void **oldest = cache->top[stack] + kept;
    if (!is_foreign(cache, oldest[0]) && !is_foreign(cache, oldest[count - 1])) return false;
    if (!relay_offer(cache_shard(cache), stack, oldest, count)) return false;
    stack_drop(cache, stack, kept, count);
    return true;
}

/* Does nothing if there is no memory for the new array. */
static void stack_resize(struct cache *cache, size_t stack, unsigned order) {
    unsigned old_order = order_of(cache, stack);
    void **array =
        order ? metadata_allocate(sizeof(void *) << order, cache_shard(cache)) : NO_ARRAY;
    if (!array) return;
    stack_spill(cache, stack, room_at(order));
    size_t depth = depth_of(cache, stack);
    void **top = array + room_at(order) - depth;
    if (depth) memcpy(top, cache->top[stack], depth * sizeof *top);
    if (old_order) metadata_free(cache->limit[stack], sizeof(void *) << old_order);
    set_top(cache, stack, top);
    cache->limit[stack] = array;
    cache->use[stack].order = (uint8_t)order;
    ration_change(&cache->ration, bytes_at(stack, old_order), bytes_at(stack, order));
}

/* Halves the shelf or the next stack that has room for over twice as many bytes. */
static void shrink_something_larger(struct cache *cache, size_t bytes) {
    size_t shelf_ration = (cache->shelf.room - cache->shelf.loan) * PAGE_BYTES;
    if (shelf_ration > max_size(2 * bytes, cache->ration / 2)) {
        shelf_shrink(cache, 1);
        return;
    }
    for (size_t looks = 0; looks < STACK_COUNT; looks++) {
        size_t stack = cache->next_victim = (cache->next_victim + 1) % STACK_COUNT;
        unsigned order = order_of(cache, stack);
        if (bytes_at(stack, order) <= 2 * bytes) continue;
        stack_resize(cache, stack, order - 1);
        return;
    }
}

static void stack_note_miss(struct cache *cache, size_t stack) {
    struct stack_use *use = &cache->use[stack];
    unsigned order = order_of(cache, stack), next = order + 1;
    while (next < HIGHEST_ORDER && bytes_at(stack, next + 1) <= FIRST_STACK_BYTES) next++;
    size_t bytes = bytes_at(stack, next), more = bytes - bytes_at(stack, order);
    if (use->misses++ <= bytes / BYTES_WORTH_A_MISS) return;
    use->misses = 1;
    if (next > HIGHEST_ORDER || bytes > MOST_STACK_BYTES) return;
    if (!ration_may_grow(cache->ration, more)) shrink_something_larger(cache, bytes);
    if (ration_may_grow(cache->ration, more)) stack_resize(cache, stack, next);
}

void *cache_refill(struct cache *cache, size_t size_class) {
    stack_note_miss(cache, size_class);
    size_t room = room_at(order_of(cache, size_class)), wanted = (room + 1) / 2;
    void *block = NULL;
    if (wanted <= 1) {
        if (!relay_take(cache_shard(cache), size_class, &block + 1, 1))
            central_take(cache_shard(cache), size_class, &block, 1);
        return block;
    }
    void **bottom = cache->limit[size_class] + room;
    size_t taken = relay_take(cache_shard(cache), size_class, bottom, wanted);
    if (!taken) {
        taken = central_take(cache_shard(cache), size_class, bottom - wanted, wanted);
        if (taken < wanted) memmove(bottom - taken, bottom - wanted, taken * sizeof *bottom);
    }
    set_top(cache, size_class, bottom - taken);
    return cache_pop(cache, size_class);
}

/* Whether the newest blocks of a full stack lie far apart. */
static bool is_scattered(void *const *top) {
    enum { SAMPLES = 6, NEAR = 64 * KIB };
    unsigned far = 0;
    for (size_t i = 0; i < SAMPLES; i++)
        far += (uintptr_t)top[i] - (uintptr_t)top[i + 1] + NEAR > 2 * (size_t)NEAR;
    return far > SAMPLES / 2;
}

/* A tree that was built from the leaves up is freed in address order, but read in an order that the
 * processor cannot foresee. So when small nodes come in a row, and are too many to be in its
 * caches, this fetches the next batch. gcc would drop a call to a function that only prefetches. */
ALWAYS_INLINE void fetch_ahead(const struct cache *cache, size_t size_class) {
    enum { ROW = 8, BATCH = 1 << (HIGHEST_ORDER - 1), LEAD = 2 * KIB, COLD_BYTES = 8 * MIB };
    size_t size = classes.size[size_class];
    uintptr_t newest = (uintptr_t)cache->top[size_class][0];
    if (newest - (uintptr_t)cache->top[size_class][ROW] != ROW * size) return;
    if (load_relaxed(&central_bin(cache_shard(cache), size_class)->blocks) * size < COLD_BYTES)
        return;
    for (size_t offset = 0; offset < BATCH * size; offset += CACHE_LINE)
        __builtin_prefetch((void *)(newest + LEAD + offset));
}

void cache_overflow(struct cache *cache, size_t stack, void *block) {
    if (block == cache->newest[stack]) misuse_double_free(block);
    if (!order_of(cache, stack)) central_check_live(block); /* the last free went to the span */
    stack_note_miss(cache, stack);
    if (cache_push(cache, stack, block)) return;
    if (stack_pass_on(cache, stack) && cache_push(cache, stack, block)) return;

    unsigned order = order_of(cache, stack);
    if (order == HIGHEST_ORDER && stack <= LARGEST_NODE_CLASS) fetch_ahead(cache, stack);

    /* When a heap is freed in random order, each block left here would pin a span of its own. */
    bool scattered = order >= DRAINING_ORDER && is_scattered(cache->top[stack]);
    bool mostly_free = stack_spill(cache, stack, stack < CLASS_COUNT ? room_at(order) / 2 : 0);
    if (scattered && mostly_free) {
        stack_spill(cache, stack, 0);
        if (order > DRAINING_ORDER) stack_resize(cache, stack, DRAINING_ORDER);
        cache->use[stack].misses = 0;
    }
    if (!cache_push(cache, stack, block)) central_return(class_of_stack(stack), &block, 1);
}

void cache_flush(struct cache *cache) {
    shelf_shrink(cache, HALVINGS_TO_NOTHING);
    for (size_t stack = 0; stack < STACK_COUNT; stack++)
        if (order_of(cache, stack)) stack_resize(cache, stack, 0);
}

void cache_review(struct cache *cache, unsigned ticks) {
    bool greedy = ration_is_greedy(cache->ration);
    shelf_shrink(cache, cache->shelf.used ? greedy : ticks);
    cache->shelf.used = false;

    for (size_t stack = 0; stack < STACK_COUNT; stack++) {
        struct stack_use *use = &cache->use[stack];
        unsigned order = order_of(cache, stack);
        bool idle = !use->misses && use->last_depth == (uint8_t)depth_of(cache, stack);
        if (order && (idle || greedy))
            stack_resize(cache, stack, (unsigned)excess_over(order, idle ? ticks : 1));
        use->last_depth = (uint8_t)depth_of(cache, stack);
        use->misses = ticks > 1 ? 0 : use->misses / 2;
    }
}

struct cache *cache_create(unsigned shard) {
    struct cache *cache = metadata_allocate(sizeof *cache, shard);
    if (!cache) return NULL;
    cache->shard_tag = shard << TAG_SHARD_SHIFT;
    lock_acquire(&caches_lock);
    list_push_front(&caches, &cache->link);
    ration_begin();
    lock_release(&caches_lock);
    return cache;
}

void cache_destroy(struct cache *cache) {
    cache_flush(cache);
    lock_acquire(&caches_lock);
    list_remove(&caches, &cache->link);
    ration_end();
    lock_release(&caches_lock);
    metadata_free(cache, sizeof *cache);
}

void caches_count_blocks(size_t blocks[CLASS_COUNT]) {
    relays_count_blocks(blocks);
    for (struct link *link = caches.first; link; link = link->next)
        for (size_t stack = 0; stack < STACK_COUNT; stack++)
            blocks[class_of_stack(stack)] += depth_of((struct cache *)link, stack);
}

size_t caches_count_shelved(void) {
    size_t pages = 0;
    for (struct link *link = caches.first; link; link = link->next)
        pages += load_relaxed(&((struct cache *)link)->shelf.runs.pages);
    return pages;
}

void caches_keep_only(struct cache *cache) {
    bool has_one = cache != &empty_cache;
    caches = (struct list){0};
    if (has_one) list_push_front(&caches, &cache->link);
    rations_keep_only(has_one, cache->ration, cache->shelf.loan * PAGE_BYTES);
}
