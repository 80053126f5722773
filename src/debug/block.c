#include "debug/block.h"

#include "central/class.h"
#include "malloc/general.h"
#include "malloc/thread.h"
#include "meta/page_map.h"
#include "os/fence.h"
#include "os/memory.h"
#include "os/message.h"
#include "runtime/options.h"

/* Filling all of a huge block would make resident what the program may never touch. */
#define MOST_FILLED (64 * MIB)

/* Each splits a mapping in three, and Linux allows a process 65,530 by default. */
enum { MOST_PROTECTED = 24000 };
static _Atomic size_t protected_blocks;

void blocks_start(void) {
    if (options.guard_pages && os_has_guard_regions()) grain_shift = COARSE_SHIFT;
}

ALWAYS_INLINE size_t alignment_of(const struct record *record) {
    return (size_t)1 << record->alignment_shift;
}

ALWAYS_INLINE size_t rear_guard(const struct record *record) {
    if (unlikely(record->fenced)) return -record->size & (alignment_of(record) - 1);
    return GUARD_BYTES + -record->size % GUARD_BYTES;
}

size_t fenced_bytes(size_t size, size_t alignment) {
    return align_up(GUARD_BYTES + align_up(size, alignment), os_page_size);
}

struct extent fenced_extent(const char *block, const struct record *record) {
    size_t size = record->size, alignment = alignment_of(record);
    size_t open = fenced_bytes(size, alignment);
    return (struct extent){(char *)block + align_up(size, alignment) - open, open + os_page_size};
}

ALWAYS_INLINE void write_guards(char *block, const struct record *record) {
    char *end = block + record->size;
    memset(block - GUARD_BYTES, FILL_GUARD, GUARD_BYTES);
    if (unlikely(record->fenced)) {
        memset(end, FILL_GUARD, rear_guard(record));
        return;
    }
    memset(end, FILL_GUARD, GUARD_BYTES);
    memset(end + rear_guard(record) - GUARD_BYTES, FILL_GUARD, GUARD_BYTES);
}

ALWAYS_INLINE struct record *place_for(const char *block, size_t size) {
    struct record *record = record_place(block);
    return likely(record) ? record : record_make_place(block, size <= SMALL_MOST);
}

/* Adds the way that it took to `*fences`, and returns whether there was one. */
static bool close_pages(char *start, size_t size, uint8_t *fences) {
    static atomic_flag told = ATOMIC_FLAG_INIT;
    bool counted = *fences & FENCE_PROTECTION;
    bool may_protect = counted || protected_blocks < MOST_PROTECTED;
    unsigned way = os_fence_close(start, size, may_protect ? FENCE_ANY : FENCE_REGION);
    if (way == FENCE_PROTECTION && !counted) protected_blocks++;
    if (!way && !atomic_flag_test_and_set(&told))
        message_print("guard pages have run out: new blocks get guard bytes until some are freed");
    *fences |= (uint8_t)way;
    return way;
}

/* Where grains are pages, a block needs its own even if its fence stays open. Otherwise a block
 * that can have no fence is better plain. */
static NOINLINE char *take_fenced(size_t size, size_t alignment, bool zeroed, uint8_t *fences) {
    size_t open = fenced_bytes(size, alignment);
    char *start = general_allocate(open + os_page_size, os_page_size, zeroed);
    if (!start) return NULL;
    char *block = start + open - align_up(size, alignment);
    if (place_for(block, size) &&
        (close_pages(start + open, os_page_size, fences) || grain_shift == COARSE_SHIFT))
        return block;
    general_free(start);
    return NULL;
}

/* The block that this size gets next is cold after the quarantine, and so is its record. */
ALWAYS_INLINE void fetch_next(size_t bytes) {
    struct tcache *cache = self.cache;
    const struct stack *stack = &cache->stacks[bytes <= SMALL_MOST ? class_of(bytes) : 0];
    char *next = asymmetric_enter(&cache->lock) && !stack_is_empty(stack) ? *stack->top : NULL;
    asymmetric_leave(&cache->lock);
    if (!next) return;
    __builtin_prefetch(next, 1);
    __builtin_prefetch(next + bytes - 1, 1);
    __builtin_prefetch(record_place(next + GUARD_BYTES), 1);
}

char *block_take(size_t size, size_t spare, size_t alignment, bool zeroed, struct record **result) {
    if (unlikely(size > RUN_MOST_BYTES || alignment > RUN_MOST_BYTES / 2)) return NULL;
    char *block = NULL;
    uint8_t fences = 0;
    if (unlikely(options.guard_pages) && alignment <= os_page_size) {
        block = take_fenced(size, alignment, zeroed, &fences);
        if (!block && grain_shift == COARSE_SHIFT) return NULL;
    }
    bool fenced = block;
    if (likely(!fenced)) {
        size_t bytes = plain_bytes(size + spare, alignment);
        block = general_allocate(bytes, alignment, zeroed);
        if (unlikely(!block)) return NULL;
        fetch_next(bytes);
        block += plain_front(alignment);
    }
    struct record *record = *result = place_for(block, size);
    if (unlikely(!record)) {
        general_free(block - plain_front(alignment));
        return NULL;
    }
    record->size = size;
    record->start = start_in_grain(block);
    record->fences = fences;
    record->fenced = fenced;
    record->alignment_shift = lowest_bit(alignment) & 0x7f;
    write_guards(block, record);
    if (!zeroed) memset(block, FILL_FRESH, min_size(size, MOST_FILLED));
    return block;
}

/* A fenced block must go on ending at its fence. */
bool block_has_room(const char *block, const struct record *record, size_t size) {
    size_t alignment = alignment_of(record);
    if (size > RUN_MOST_BYTES) return false;
    if (record->fenced) return align_up(size, alignment) == align_up(record->size, alignment);
    return plain_bytes(size, alignment) <= general_usable_size(block_extent(block, record).start);
}

void block_resize(char *block, struct record *record, size_t size) {
    if (size > record->size)
        memset(block + record->size, FILL_FRESH, min_size(size - record->size, MOST_FILLED));
    record->size = size;
    write_guards(block, record);
}

void fenced_close(char *block, struct record *record) {
    struct extent extent = fenced_extent(block, record);
    if (!(record->fences & FENCE_REGION))
        memset(block, FILL_FREED, record->size); /* for debuggers */
    close_pages(extent.start, extent.size, &record->fences);
}

bool fenced_open(struct extent extent, unsigned fences) {
    if (!os_fence_open(extent.start, extent.size, fences)) return false;
    if (fences & FENCE_PROTECTION) protected_blocks--;
    return true;
}

char *block_closed_at(const char *address) {
    if (!page_has_leaf(page_of(address))) return NULL;
    /* A freed block's first page may lie below the one in which it starts. */
    for (char *block = records_last_from(address + os_page_size); block;
         block = records_last_from(block - ((size_t)1 << grain_shift))) {
        const struct record *record = record_place(block);
        struct extent extent = block_extent(block, record);
        if (extent.start > address) continue;
        size_t closed = record_state(record) == BLOCK_LIVE ? os_page_size : extent.size;
        return record->fenced && (size_t)(extent.start + extent.size - 1 - address) < closed ? block
                                                                                             : NULL;
    }
    return NULL;
}

static const char *first_other(const char *bytes, size_t count, unsigned fill) {
    for (; count; bytes++, count--)
        if ((unsigned char)*bytes != fill) return bytes;
    return NULL;
}

const char *block_find_damage(const char *block, const struct record *record) {
    const char *front = block - GUARD_BYTES;
    if (record_state(record) != BLOCK_LIVE)
        return record->fenced ? NULL : first_other(front, plain_guarded(record->size), FILL_FREED);
    const char *damage = first_other(block + record->size, rear_guard(record), FILL_GUARD);
    return damage ? damage : first_other(front, GUARD_BYTES, FILL_GUARD);
}

void block_repair(char *block, struct record *record) {
    if (record_state(record) == BLOCK_LIVE)
        write_guards(block, record);
    else
        block_poison(block, record);
}
