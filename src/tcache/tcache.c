/* Refilling and emptying the stacks of a cache, and deciding how deep each should be.
 *
 * A stack starts with no room at all. It doubles when it has missed often enough to be worth the
 * memory, and halves when it has not missed for a period. Its capacity is one less than a power of
 * two, so that its array fills a record. */
#include "tcache/tcache.h"

#include "base/tuning.h"
#include "central/central.h"
#include "meta/metadata.h"
#include "tcache/capacity.h"
#include "tcache/transfer.h"

#include <string.h>

/* A stack keeps room for this many while a heap is freed in random order. */
enum { SCATTERED_CAPACITY = 15 };

struct tcache no_tcache;
uintptr_t mark_key;

static size_t class_of_stack(size_t stack) {
    size_t size_class = class_of_bin(stack);
    return size_class < CLASS_COUNT ? size_class : size_class - CLASS_COUNT;
}

static bool is_remote_buffer(size_t stack) { return class_of_bin(stack) >= CLASS_COUNT; }

static size_t bytes_of(size_t stack, size_t capacity) {
    return capacity * classes.size[class_of_stack(stack)];
}

/* Returns the oldest blocks, so that at most `kept` are left. The result is central_return's. */
static size_t spill(struct stack *stack, size_t kept) {
    size_t count = excess_over(stack_depth(stack), kept);
    if (!count) return 0;
    size_t left = central_return(stack->top + kept, count);
    stack_drop(stack, kept, count);
    return left;
}

static bool is_foreign(const struct tcache *cache, const void *block) {
    unsigned tag = page_tag(page_of(block));
    return tag_names_bin(tag) && tag_shard(tag) != cache->shard;
}

/* Offers the older half of a full stack to the transfer cache, if its blocks come from elsewhere.
 */
static bool pass_on(struct tcache *cache, size_t number) {
    struct stack *stack = &cache->stacks[number];
    size_t kept = stack->capacity / 2U, count = stack->capacity - kept;
    if (!count || is_remote_buffer(number) || class_of_bin(number) < FIRST_LINE_CLASS) return false;
    void **oldest = stack->top + kept;
    if (!is_foreign(cache, oldest[0]) && !is_foreign(cache, oldest[count - 1])) return false;
    if (!transfer_offer(number, oldest, count)) return false;
    stack_drop(stack, kept, count);
    return true;
}

static size_t array_size(size_t capacity) { return (capacity + 1) * sizeof(void *); }

/* Does nothing if there is no memory for the new array. */
static void resize(struct tcache *cache, size_t number, size_t capacity) {
    struct stack *stack = &cache->stacks[number];
    void **array = capacity ? metadata_allocate(array_size(capacity), cache->shard) : NULL;
    if (capacity && !array) return;
    spill(stack, capacity);
    struct stack old = *stack;
    *stack = array ? stack_in(array, capacity) : (struct stack){0};
    stack->misses = old.misses;
    stack_copy(stack, &old);
    if (old.capacity) metadata_free((void *)old.full, array_size(old.capacity));
    set_bit(cache->has_array, number, capacity);
    capacity_change(cache, bytes_of(number, old.capacity), bytes_of(number, capacity));
}

// NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument
#define EACH_STACK(cache, number)                                                                  \
    for (size_t number = 0;                                                                        \
         (number = next_bit((cache)->has_array, number, BIN_COUNT)) < BIN_COUNT; number++)
// NOLINTEND(bugprone-macro-parentheses)

/* Halves the large cache, or one of the next few stacks in turn that has room for over twice as
 * many bytes. */
static void shrink_something_larger(struct tcache *cache, size_t bytes) {
    enum { PROBES = 4 };
    size_t large = cache->large.capacity * PAGE_BYTES;
    if (large > max_size(2 * bytes, load_relaxed(&cache->capacity) / 2)) {
        large_cache_resize(cache, cache->large.capacity / 2);
        return;
    }
    for (unsigned probes = 0; probes < PROBES; probes++) {
        size_t number = next_bit(cache->has_array, cache->last_probed + 1, BIN_COUNT) % BIN_COUNT;
        cache->last_probed = (uint16_t)number;
        if (bytes_of(number, cache->stacks[number].capacity) <= 2 * bytes) continue;
        resize(cache, number, cache->stacks[number].capacity / 2U);
        return;
    }
}

static void note_miss(struct tcache *cache, size_t number) {
    struct stack *stack = &cache->stacks[number];
    size_t size = bytes_of(number, 1), next = 2 * (size_t)stack->capacity + 1;
    while (2 * next * size <= STACK_FIRST_BYTES) next = 2 * next + 1;
    size_t bytes = next * size, more = bytes - stack->capacity * size;
    if (stack->misses++ <= bytes / BYTES_WORTH_A_MISS) return;
    size_t misses = stack->misses;
    stack->misses = 1;
    if (next > STACK_MOST_BLOCKS || bytes > STACK_MOST_BYTES + STACK_MOST_BYTES / 16) return;
    if (!capacity_may_grow(cache, more, misses)) shrink_something_larger(cache, bytes);
    if (capacity_may_grow(cache, more, 0)) resize(cache, number, next);
}

/* The batch varies a little, so that the call that misses is not always the same one of a loop:
 * that call is how call sites are sampled. */
void *tcache_refill(struct tcache *cache, size_t bin) {
    struct stack *stack = &cache->stacks[bin];
    note_miss(cache, bin);
    size_t wanted = (stack->capacity + 1U) / 2;
    if (wanted <= 1) {
        void *block = NULL;
        if (transfer_take(bin, &block + 1, 1) || central_take(cache->shard, bin, &block, 1))
            *mark_of(block) = 0;
        return block;
    }
    cache->dice = cache->dice * 1664525 + 1013904223;
    if (wanted >= 8) wanted += cache->dice >> 30;
    void **bottom = stack->top;
    size_t taken = transfer_take(bin, bottom, wanted);
    if (!taken) {
        if (!(taken = central_take(cache->shard, bin, bottom - wanted, wanted))) return NULL;
        if (taken < wanted)
            memmove((void *)(bottom - taken), (void *)(bottom - wanted), taken * sizeof *bottom);
    }
    stack_set_top(stack, bottom - taken);
    return stack_pop(stack);
}

/* Whether the newest blocks of a full stack lie far apart. */
static bool is_scattered(void *const *top) {
    enum { SAMPLES = 6, NEAR = 2 * USUAL_SPAN };
    unsigned far = 0;
    for (size_t i = 0; i < SAMPLES; i++)
        far += (uintptr_t)top[i] - (uintptr_t)top[i + 1] + NEAR > 2 * (size_t)NEAR;
    return far > SAMPLES / 2;
}

void tcache_overflow(struct tcache *cache, size_t number, void *block) {
    struct stack *stack = &cache->stacks[number];
    note_miss(cache, number);
    if (stack_push(stack, block) || (pass_on(cache, number) && stack_push(stack, block))) return;

    /* When a heap is freed in random order, each block left here would pin a span of its own. So
     * the stack shrinks with the blocks that are still to come. */
    bool scattered = stack->capacity >= SCATTERED_CAPACITY && is_scattered(stack->top);
    size_t left = spill(stack, is_remote_buffer(number) ? 0 : stack->capacity / 2U);
    if (scattered && left) {
        spill(stack, 0);
        size_t capacity =
            max_size(((size_t)1 << highest_bit(left / 8 | 1)) - 1, SCATTERED_CAPACITY);
        if (stack->capacity > max_size(left / 8, capacity)) resize(cache, number, capacity);
        stack->misses = 0;
    }
    if (stack_push(stack, block)) return;
    block_mark(block);
    central_return(&block, 1);
}

/* A stack that always hits looks idle too. Emptying it makes it miss once, and keep its size. */
void tcache_review(struct tcache *cache) {
    bool greedy = capacity_is_greedy(cache);
    large_cache_review(cache, greedy);
    EACH_STACK(cache, number) {
        struct stack *stack = &cache->stacks[number];
        if (!stack->misses) spill(stack, 0);
        if (!stack->misses || greedy) resize(cache, number, stack->capacity / 2U);
        stack->misses = 0;
    }
}

void tcache_empty(struct tcache *cache) {
    large_cache_resize(cache, 0);
    EACH_STACK(cache, number) spill(&cache->stacks[number], 0);
}

void tcache_flush(struct tcache *cache) {
    large_cache_resize(cache, 0);
    EACH_STACK(cache, number) resize(cache, number, 0);
    ASSERT(!load_relaxed(&cache->capacity));
}

UNSYNCHRONISED void tcache_count_blocks(const struct tcache *cache, size_t blocks[CLASS_COUNT]) {
    for (size_t word = 0; word < COUNT_OF(cache->has_array); word++)
        for (uint64_t bits = cache->has_array[word]; bits; bits &= bits - 1) {
            size_t number = word * 64 + lowest_bit(bits);
            blocks[class_of_stack(number)] += stack_depth(&cache->stacks[number]);
        }
}
