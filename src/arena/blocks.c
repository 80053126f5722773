/* Where an arena's blocks come from, and which of its memory stays warm. */
#include "arena/arena.h"

#include "meta/page_map.h"
#include "runtime/watch.h"

#include <string.h>

#define ALIGNMENT ((size_t)TARN_ARENA_ALIGNMENT)

/* Chunks double up to this size. A larger request that does not fit gets a run of its own, so at
 * most a quarter of a chunk is left unused. */
#define MOST_CHUNK_BYTES (64 * KIB)
#define BIG_BYTES (MOST_CHUNK_BYTES / 4)

#define LEAST_WARM_BYTES (128 * KIB)
#define MOST_WARM_BYTES (4 * MIB)

/* Chunks */

static void set_window(struct arena *arena, char *start, size_t size) {
    arena->start = arena->space->low = start;
    arena->end = arena->space->high = start + size;
}

static void set_chunk_window(struct arena *arena, const struct run *chunk) {
    set_window(arena, chunk->start, min_size(run_bytes(chunk), budget_tightest(&arena->budget)));
}

static size_t free_bytes(const struct arena *arena) {
    return (size_t)(arena->space->high - arena->space->low);
}

void arena_open_buffer(struct arena *arena) {
    size_t skipped = -(uintptr_t)arena->buffer % ALIGNMENT;
    if (arena->buffer_size > skipped)
        set_window(arena, arena->buffer + skipped, arena->buffer_size - skipped);
    else
        set_window(arena, (char *)arena, 0);
    arena->filled = free_bytes(arena);
}

static void adopt(struct arena *arena, struct run *run, bool big) {
    struct piece *piece = (struct piece *)run;
    piece->arena = arena;
    piece->big = big;
    page_mark(run_first(run), run, TAG_ARENA);
}

static struct run *pop_last(struct list *list) {
    struct link *link = list->last;
    list_remove(list, link);
    return (struct run *)link;
}

static void push_chunk(struct arena *arena, struct run *chunk) {
    ((struct piece *)chunk)->serial = ++arena->serial;
    list_push_back(&arena->chunks, &chunk->link);
    arena->chunk_bytes += run_bytes(chunk);
    arena->peak_bytes = max_size(arena->peak_bytes, arena->chunk_bytes);
    arena->filled -= free_bytes(arena);
    set_chunk_window(arena, chunk);
    arena->filled += free_bytes(arena);
}

static struct run *take_spare(struct arena *arena, size_t size) {
    struct run *chunk = (struct run *)arena->spares.last;
    while (chunk && run_bytes(chunk) < size) chunk = (struct run *)chunk->link.previous;
    if (!chunk) return NULL;
    list_remove(&arena->spares, &chunk->link);
    arena->spare_bytes -= run_bytes(chunk);
    return chunk;
}

/* After a refusal. Returns true if it is worth trying again. */
static bool give_up_spares(struct arena *arena) {
    bool had_some = arena->spares.first;
    arena_release_spares(arena, 0);
    return had_some;
}

static bool grow(struct arena *arena, size_t size) {
    struct run *chunk = take_spare(arena, size);
    if (!chunk) {
        size_t bytes = max_size(size, max_size(arena->chunk_bytes, arena->last_peak_bytes));
        size_t pages =
            (size_t)1 << highest_bit(2 * pages_for(min_size(bytes, MOST_CHUNK_BYTES)) - 1);
        while (!(chunk = budget_take(&arena->budget, size, pages)))
            if (!give_up_spares(arena)) return false;
        adopt(arena, chunk, false);
    }
    push_chunk(arena, chunk);
    return true;
}

/* Those that would be needed last go first. */
void arena_release_spares(struct arena *arena, size_t kept_bytes) {
    if (arena->spare_bytes <= kept_bytes) return;
    struct list surplus = {0};
    while (arena->spare_bytes > kept_bytes) {
        struct run *chunk = list_pop(&arena->spares);
        arena->spare_bytes -= run_bytes(chunk);
        page_mark(run_first(chunk), chunk, TAG_NONE);
        list_push_back(&surplus, &chunk->link);
    }
    budget_release_all(&arena->budget, &surplus);
}

static bool is_limited(const struct arena *arena) {
    return arena && budget_tightest(&arena->budget) != NO_LIMIT;
}

/* As much as the task before this one needed too. Relatives that share a limit cannot take each
 * other's spares, so theirs go to the engine, which keeps pages warm for everyone. An arena that
 * could still have its first child keeps too little to matter. */
static size_t warm_bytes(const struct arena *arena) {
    if (is_limited(arena->parent) || (is_limited(arena) && load_relaxed(&arena->births))) return 0;
    return min_size(clamp_size(arena->last_peak_bytes, LEAST_WARM_BYTES, MOST_WARM_BYTES),
                    budget_tightest(&arena->budget) / 64);
}

/* Big blocks */

static void *allocate_big(struct arena *arena, size_t size, size_t alignment, bool zeroed) {
    struct run *run;
    while (!(run = budget_take_large(&arena->budget, size, alignment, zeroed)))
        if (!give_up_spares(arena)) return NULL;
    adopt(arena, run, true);
    ((struct piece *)run)->serial = ++arena->serial;
    list_push_back(&arena->bigs, &run->link);
    arena->big_bytes += run_bytes(run);
    return run->start;
}

static struct piece *find_big(const struct arena *arena, const void *block) {
    if ((uintptr_t)block % PAGE_BYTES) return NULL;
    struct piece *piece = (struct piece *)page_run_if_tagged(page_of(block), TAG_ARENA);
    return piece && piece->arena == arena && piece->big ? piece : NULL;
}

static void unlist_big(struct arena *arena, struct run *run) {
    list_remove(&arena->bigs, &run->link);
    arena->big_bytes -= run_bytes(run);
    page_mark(run_first(run), run, TAG_NONE);
}

static void free_big(struct arena *arena, struct run *run) {
    unlist_big(arena, run);
    budget_release_large(&arena->budget, run);
}

/* It keeps its number and its place, so a rewind frees it no sooner than it would have. */
static void *resize_big(struct arena *arena, struct piece *piece, size_t size) {
    struct link place = piece->run.link;
    uint64_t serial = piece->serial;
    size_t before = run_bytes(&piece->run);
    struct run *run;
    while (!(run = budget_resize_large(&arena->budget, &piece->run, size)))
        if (!give_up_spares(arena)) return NULL;
    run->link = place;
    *(place.previous ? &place.previous->next : &arena->bigs.first) = &run->link;
    *(place.next ? &place.next->previous : &arena->bigs.last) = &run->link;
    adopt(arena, run, true);
    ((struct piece *)run)->serial = serial;
    arena->big_bytes += run_bytes(run) - before;
    return run->start;
}

/* Rewinding */

static bool ends_after(const struct list *pieces, uint64_t serial) {
    return pieces->last && ((struct piece *)pieces->last)->serial > serial;
}

static void drop_runs(struct arena *arena, uint64_t serial) {
    sampled_free_after(arena->sampled, serial);
    while (ends_after(&arena->bigs, serial)) free_big(arena, (struct run *)arena->bigs.last);
    while (ends_after(&arena->chunks, serial)) {
        struct run *chunk = pop_last(&arena->chunks);
        list_push_back(&arena->spares, &chunk->link);
        arena->chunk_bytes -= run_bytes(chunk);
        arena->spare_bytes += run_bytes(chunk);
    }
}

void arena_drop_runs(struct arena *arena, uint64_t serial) {
    drop_runs(arena, serial);
    arena_release_spares(arena, warm_bytes(arena));
    if (arena->chunks.last)
        set_chunk_window(arena, (struct run *)arena->chunks.last);
    else
        arena_open_buffer(arena);
}

void arena_start_over(struct arena *arena) {
    drop_runs(arena, 0);
    size_t needed = max_size(arena->peak_bytes, LEAST_WARM_BYTES);
    arena_release_spares(arena, min_size(warm_bytes(arena), needed));
    arena->last_peak_bytes = arena->peak_bytes;
    arena->peak_bytes = 0;
    arena_open_buffer(arena);
    if (!arena->buffer && !is_limited(arena) && arena->spares.last)
        push_chunk(arena, take_spare(arena, 0));
}

/* Allocating */

static void *bump(struct arena *arena, size_t size, size_t alignment) {
    tarn_arena *space = arena->space;
    size_t room = free_bytes(arena);
    if (size > room) return NULL;
    if (alignment < ALIGNMENT) {
        char *block = space->high - size;
        return space->high = block - (uintptr_t)block % alignment;
    }
    size_t skipped = -(uintptr_t)space->low & (alignment - 1), rounded = align_up(size, ALIGNMENT);
    if (skipped > room || rounded > room - skipped) return NULL;
    char *block = space->low + skipped;
    space->low = block + rounded;
    return block;
}

static void *allocate_watched(struct arena *arena, size_t size, size_t alignment, bool zeroed) {
    if (!budget_charge_bytes(&arena->budget, size)) return out_of_memory();
    void *block = watch_allocate(arena->watch, size, alignment, zeroed);
    if (!block) budget_refund(&arena->budget, size);
    return block;
}

/* Whoever allocated the caller's buffer answers for the blocks in it. */
static void *sample(struct arena *arena, void *block, size_t size) {
    if (likely(!arena->sampled) || (uintptr_t)block - (uintptr_t)arena->buffer < arena->buffer_size)
        return block;
    return sampled_allocate(arena->sampled, block, size, ++arena->serial);
}

static void *allocate(struct arena *arena, size_t size, size_t alignment, bool zeroed) {
    size = max_size(size, 1);
    void *block = bump(arena, size, alignment);
    if (!block) {
        if (arena->watch) return allocate_watched(arena, size, alignment, zeroed);
        if (arena->confined) return out_of_memory();
        if (size > BIG_BYTES || alignment > PAGE_BYTES)
            return sample(arena, allocate_big(arena, size, alignment, zeroed), size);
        if (!grow(arena, align_up(size, min_size(alignment, ALIGNMENT)))) return NULL;
        block = bump(arena, size, alignment);
    }
    sample(arena, block, size);
    return zeroed ? memset(block, 0, size) : block;
}

void *tarn_arena_alloc_slowly(tarn_arena *head, size_t alignment, size_t size) {
    if (!is_power_of_two(alignment)) return fail_with(EINVAL);
    return allocate(arena_of(head), size, alignment, false);
}

void *tarn_arena_calloc(tarn_arena *head, size_t count, size_t size) {
    if (__builtin_mul_overflow(count, size, &size)) return out_of_memory();
    return allocate(arena_of(head), size, ALIGNMENT, true);
}

/* Chunks can be neighbours, so a block that ends at `low` may lie in another. */
static bool is_newest_low(const struct arena *arena, const char *block, size_t size) {
    return (uintptr_t)block >= (uintptr_t)arena->start &&
           (uintptr_t)block + align_up(size, ALIGNMENT) == (uintptr_t)arena->space->low;
}

void tarn_arena_free(tarn_arena *head, void *block, size_t size) {
    struct arena *arena = arena_of(head);
    if (!block) return;
    size = max_size(size, 1);
    struct piece *big = find_big(arena, block);
    if (big) {
        sampled_free(arena->sampled, block);
        free_big(arena, &big->run);
    } else if (arena->watch) {
        budget_refund(&arena->budget, watch_free(arena->watch, block, size));
    } else if (is_newest_low(arena, block, size)) {
        arena->space->low = block;
        sampled_free(arena->sampled, block);
    } else if (block == arena->space->high && size <= (size_t)(arena->end - arena->space->high)) {
        arena->space->high += size;
        sampled_free(arena->sampled, block);
    }
}

/* A block that was resized counts as a new one, unless `resized` is NULL. */
static void *sample_again(struct arena *arena, void *block, void *resized, size_t size) {
    if (resized) sampled_free(arena->sampled, block);
    return sample(arena, resized, size);
}

/* Always moves, so that a stale pointer is caught. The limit sees only the change in size. */
static void *resize_watched(struct arena *arena, void *block, size_t old_size, size_t size) {
    size_t growth = excess_over(size, old_size);
    if (!budget_charge_bytes(&arena->budget, growth)) return out_of_memory();
    void *moved = watch_allocate(arena->watch, size, ALIGNMENT, false);
    if (!moved) {
        budget_refund(&arena->budget, growth);
        return NULL;
    }
    memcpy(moved, block, min_size(old_size, size));
    watch_free(arena->watch, block, old_size);
    budget_refund(&arena->budget, excess_over(old_size, size));
    return moved;
}

void *tarn_arena_realloc(tarn_arena *head, void *block, size_t old_size, size_t size) {
    struct arena *arena = arena_of(head);
    if (!block) return tarn_arena_alloc(head, size);
    old_size = max_size(old_size, 1);
    size = max_size(size, 1);
    if (arena->watch) return resize_watched(arena, block, old_size, size);
    struct piece *big = find_big(arena, block);
    if (big) return sample_again(arena, block, resize_big(arena, big, size), size);
    if (is_newest_low(arena, block, old_size) &&
        size <= align_down((size_t)(arena->space->high - (char *)block), ALIGNMENT)) {
        arena->space->low = (char *)block + align_up(size, ALIGNMENT);
        return sample_again(arena, block, block, size);
    }
    if (size <= old_size) return block;
    void *moved = tarn_arena_alloc(head, size);
    if (!moved) return NULL;
    memcpy(moved, block, old_size);
    tarn_arena_free(head, block, old_size);
    return moved;
}
