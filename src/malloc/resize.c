/* realloc. A block that grows at all grows by about two classes, so that small steps cost linear
 * time. One that shrinks to less than such a step could have left it moves, so that the rest can be
 * used again, unless it is a buffer that keeps going back and forth. */
#include "malloc/general.h"

#include "base/failure.h"
#include "base/tuning.h"
#include "central/central.h"
#include "central/sites.h"
#include "malloc/thread.h"
#include "page/clear.h"

#include <string.h>

/* A thread remembers a few blocks that have shrunk. An entry is the block's address plus how often
 * it has changed direction, which is odd after shrinking. */
enum { TURNS_OF_A_SEESAW = 4 };

static size_t slot_of(const void *block) {
    return (size_t)((uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15) >> 32) % RESIZE_SLOTS;
}

static uintptr_t *history_of(const void *block) {
    return &self.cache->resizes.turns[slot_of(block)];
}

static size_t turns_of(const void *block) {
    size_t turns = *history_of(block) - (uintptr_t)block;
    return turns <= TURNS_OF_A_SEESAW ? turns : 0;
}

static void *note_move(const void *block, void *moved, size_t turns) {
    if (!moved || self.cache == &no_tcache) return moved;
    if (turns_of(block)) *history_of(block) = 0;
    *history_of(moved) = (uintptr_t)moved + turns;
    return moved;
}

static void *note_shrunk(const void *block, void *moved) {
    return note_move(block, moved, min_size(turns_of(block) | 1, TURNS_OF_A_SEESAW - 1));
}

static void *note_grown(const void *block, void *moved, size_t turns) {
    return turns ? note_move(block, moved, turns + turns % 2) : moved;
}

/* Whether a seesaw may keep its room. It may stay small for good at any turn, and nobody would take
 * the room back. So the more a thread has spared, the more turns it takes to spare the next. */
static bool is_spared(const void *block, size_t room) {
    struct resizes *resizes = &self.cache->resizes;
    if (resizes->spared[slot_of(block)] == (uintptr_t)block) return true;
    if (turns_of(block) != TURNS_OF_A_SEESAW ||
        ++resizes->waited < resizes->spared_bytes / SPARED_FOR_A_TURN)
        return false;
    resizes->waited = 0;
    resizes->spared_bytes += room;
    resizes->spared[slot_of(block)] = (uintptr_t)block;
    return true;
}

/* A block of many pages may hardly have been touched, and its copy stays so. */
static void *move(void *block, void *target, size_t kept) {
    if (!target) return NULL;
    if (kept < LEAST_COPIED_LAZILY)
        memcpy(target, block, kept);
    else
        page_copy(target, block, kept);
    general_free(block);
    return target;
}

static NOINLINE void *grow_slow(void *block, size_t room, size_t size, size_t roomy) {
    size_t turns = turns_of(block);
    thread_tick();
    void *target = general_allocate(roomy, 1, false);
    if (unlikely(!target) && size < roomy) target = general_allocate(size, 1, false);
    return note_grown(block, move(block, target, room), turns);
}

_Static_assert(LEAST_COPIED_LAZILY <= SMALL_MOST, "grow_small looks up a class");

/* As two hits, if both stacks allow. */
static NOINLINE void *grow_small(void *block, struct block_info info, size_t size) {
    size_t roomy = max_size(size, info.size + info.size / 8 + 1);
    struct tcache *cache = self.cache;
    void *target = NULL;
    if (asymmetric_enter(&cache->lock) && roomy <= LEAST_COPIED_LAZILY && info.label &&
        !turns_of(block)) {
        size_t bin = class_of(roomy);
        if (load_relaxed(&cache->sited_below)) bin = site_bin(bin, self.site % SITE_SLOTS);
        struct stack *from = &cache->stacks[bin],
                     *to = &cache->stacks[tcache_stack_for(cache, info.label)];
        if (!stack_is_empty(from) && !stack_is_full(to)) {
            target = memcpy(stack_pop(from), block, info.size);
            stack_push(to, block);
        }
    }
    asymmetric_leave(&cache->lock);
    return likely(target) ? target : grow_slow(block, info.size, size, roomy);
}

/* Shrinking cannot fail: without memory, the block stays. */
static NOINLINE void *shrink_by_moving(void *block, size_t size) {
    int saved = errno;
    void *moved = move(block, general_allocate(size, 1, false), size);
    errno = saved;
    return moved ? note_shrunk(block, moved) : block;
}

static NOINLINE void *shrink_small(void *block, size_t room, size_t size) {
    return is_spared(block, room) ? block : shrink_by_moving(block, size);
}

static NOINLINE void *resize_large(void *block, unsigned tag, size_t size) {
    struct large *large = general_large_of(block, tag), *resized;
    if (size > RUN_MOST_BYTES) return out_of_memory();
    size_t room = run_bytes(&large->run), turns = turns_of(block);
    if (size < large->size && room <= LEAST_UNMAPPED && is_spared(block, room)) return block;
    if (size < large->size && size <= SMALL_MOST && general_is_worth_shrinking(room, size)) {
        void *moved = shrink_by_moving(block, size);
        if (moved != block) return moved;
    }
    unsigned shard = thread_shard(), attempt = 0;
    uintptr_t source = self.site + CLASS_COUNT;
    general_count_slack(large, SIZE_MAX);
    while (!(resized = large_resize(shard, large, size, source)))
        if (!maintenance_make_room(size, attempt++)) break;
    general_count_slack(resized ? resized : large, 1);
    if (!resized) return out_of_memory();
    if (run_bytes(&resized->run) < room) return note_shrunk(block, block);
    if (run_bytes(&resized->run) == room) return large_block(resized);
    return note_grown(block, large_block(resized), turns);
}

ALWAYS_INLINE void *resize_small(void *block, struct block_info info, size_t size) {
    if (unlikely(block_is_marked(block))) misuse_double_free(block);
    if (size > info.size) return grow_small(block, info, size);
    return general_is_worth_shrinking(info.size, size) ? shrink_small(block, info.size, size)
                                                       : block;
}

static NOINLINE void *resize_other(void *block, unsigned tag, size_t size) {
    if (tag_is_small(tag)) return resize_small(block, central_inspect(block), size);
    if (!tag && guarded_owns(block)) return guarded_resize(block, size);
    return tag_is_private(tag) ? private_resize(block, size) : resize_large(block, tag, size);
}

/* A tag that names a bin is right for the block, even if its span is cut again meanwhile. */
void *general_resize_in_bin(void *block, size_t size, unsigned tag) {
    size_t size_class = class_of_bin(tag & TAG_BIN_MASK);
    size_t offset = (size_t)((char *)block - span_base(span_of(block)));
    if (unlikely(class_index(size_class, offset) * classes.size[size_class] != offset))
        return resize_other(block, tag, size);
    return resize_small(block, (struct block_info){tag, classes.size[size_class]}, size);
}

void *general_resize(void *block, size_t size) {
    unsigned tag = (unsigned)address_tag(block);
    return likely(tag_names_bin(tag)) ? general_resize_in_bin(block, size, tag)
                                      : resize_other(block, tag, size);
}
