#include "central/central.h"
#include "os/message.h"
#include "tcache/registry.h"

/* Every cached block is out of its span, is as large as its stack says, and is there once. Returns
 * the stack's capacity in bytes. */
static size_t validate_stack(const struct tcache *cache, size_t number) {
    const struct stack *stack = &cache->stacks[number];
    size_t size_class = class_of_bin(number) % CLASS_COUNT;
    size_t depth = stack_depth(stack);
    ASSERT(!stack->capacity == !(cache->has_array[number / 64] >> number % 64 & 1));
    ASSERT((size_t)(stack->top - stack->full) <= stack->capacity);
    ASSERT(stack->capacity ? stack->newest == *stack->top && !stack->top[depth] : !stack->newest);
    for (size_t i = 0; i < depth; i++) {
        ASSERT(tag_is_small(page_tag(page_of(stack->top[i]))));
        ASSERT(central_inspect(stack->top[i]).size == classes.size[size_class]);
        for (size_t newer = 0; newer < i; newer++) ASSERT(stack->top[newer] != stack->top[i]);
    }
    return stack->capacity * (size_t)classes.size[size_class];
}

static void validate_large(const struct large_cache *cache) {
    size_t pages = 0;
    for (size_t index = 0; index < LONGEST_CACHED; index++) {
        ASSERT(!cache->heads[index].next == !(cache->occupied >> index & 1));
        for (const struct link *link = cache->heads[index].next; link; link = link->next) {
            const struct run *run = (const struct run *)link;
            ASSERT(page_run_if_tagged(run_first(run), TAG_LARGE) == run && large_is_cached(run));
            ASSERT(run->pages == index + 1 && (link->next || cache->heads[index].previous == link));
            pages += run->pages;
        }
    }
    ASSERT(pages == load_relaxed(&cache->pages) && pages <= cache->capacity);
}

void tcaches_validate(void) {
    EACH_TCACHE(cache) {
        size_t capacity = cache->large.capacity * PAGE_BYTES;
        for (size_t number = 0; number < BIN_COUNT; number++)
            capacity += validate_stack(cache, number);
        validate_large(&cache->large);
        ASSERT(capacity == load_relaxed(&cache->capacity));
        ASSERT(load_relaxed(&cache->lock.open) ||
               !(load_relaxed(&cache->plain_below) | load_relaxed(&cache->sited_below) |
                 load_relaxed(&cache->tag)));
    }
}
