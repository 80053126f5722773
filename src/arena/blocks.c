/* Where an arena's blocks come from, and which of its memory stays warm. */
#include "arena/arena.h"

#include "malloc/thread.h"
#include "page/page.h"
#include "runtime/watch.h"

#include <string.h>

/* Chunks double up to this size. A larger request that does not fit gets a run of its own, so at
 * most a quarter of a chunk is left unused. */
#define MOST_CHUNK_BYTES (64 * KIB)
#define BIG_BYTES (MOST_CHUNK_BYTES / 4)

#define LEAST_WARM_BYTES (128 * KIB)
#define MOST_WARM_BYTES (4 * MIB)

/* Chunks */

static void set_chunk_window(struct arena *arena, const struct run *chunk) {
    window_set(arena->window, chunk->start,
               min_size(run_bytes(chunk), budget_tightest(&arena->budget)));
}

void arena_open_buffer(struct arena *arena) {
    size_t skipped = -(uintptr_t)arena->buffer % ALIGNMENT;
    if (arena->buffer_size > skipped)
        window_set(arena->window, arena->buffer + skipped, arena->buffer_size - skipped);
    else
        window_set(arena->window, (char *)arena, 0);
    arena->filled = window_room(arena->window);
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
    arena->filled -= window_room(arena->window);
    set_chunk_window(arena, chunk);
    arena->filled += window_room(arena->window);
}

static void add_spare(struct arena *arena, struct run *chunk) {
    list_push_back(&arena->spares, &chunk->link);
    arena->spare_bytes += run_bytes(chunk);
}

static struct run *take_spare(struct arena *arena, size_t size) {
    struct run *chunk = (struct run *)arena->spares.last;
    while (chunk && run_bytes(chunk) < size) chunk = (struct run *)chunk->link.previous;
    if (!chunk) return NULL;
    list_remove(&arena->spares, &chunk->link);
    arena->spare_bytes -= run_bytes(chunk);
    return chunk;
}

/* The only chunk of a small arena waits for the next arena in the thread's large cache, which saves
 * two trips to the page heap. malloc never asks that cache for so short a run. */
static struct run *take_cached_page(struct arena *arena, size_t size) {
    if (size > budget_tightest(&arena->budget) || !budget_charge(&arena->budget, PAGE_BYTES))
        return NULL;
    struct tcache *cache = thread_enter_cache();
    struct large *large = cache ? large_cache_take(&cache->large, 1, 0) : NULL;
    if (cache && !large) large_cache_note_miss(cache, 1);
    if (cache) asymmetric_leave(&cache->lock);
    if (!large) budget_refund(&arena->budget, PAGE_BYTES);
    return (struct run *)large;
}

static void release_only_page(struct arena *arena) {
    struct large *large = (struct large *)pop_last(&arena->chunks);
    budget_refund(&arena->budget, PAGE_BYTES);
    large->owner = NULL;
    large->size = PAGE_BYTES;
    large->offset = 0;
    store_relaxed(&large->cached, true);
    page_mark(run_first(&large->run), &large->run, TAG_LARGE);
    struct tcache *cache = thread_enter_cache();
    bool cached =
        cache && (large_cache_put(&cache->large, large) || large_cache_overflow(cache, large));
    if (cache) asymmetric_leave(&cache->lock);
    if (cached) return;
    page_mark(run_first(&large->run), &large->run, TAG_NONE);
    page_release(&large->run);
}

/* Those that would be needed last go first. */
static NOINLINE bool release_surplus(struct arena *arena, size_t kept_bytes) {
    struct list surplus = {0};
    arena_lock(arena);
    while (arena->spare_bytes > kept_bytes) {
        struct run *chunk = list_pop(&arena->spares);
        arena->spare_bytes -= run_bytes(chunk);
        page_mark(run_first(chunk), chunk, TAG_NONE);
        list_push_back(&surplus, &chunk->link);
    }
    arena_unlock(arena);
    if (!surplus.first) return false;
    budget_release_all(&arena->budget, &surplus);
    return true;
}

/* Returns whether it released any. */
static bool release_spares(struct arena *arena, size_t kept_bytes) {
    return (arena->windows || arena->spare_bytes > kept_bytes) &&
           release_surplus(arena, kept_bytes);
}

/* The unused rest of a chunk counts against a limit, so it is kept to a small part of that. */
static size_t next_chunk_pages(const struct arena *arena, size_t size) {
    size_t most = max_size(budget_tightest(&arena->budget) / 32, 4 * size);
    size_t bytes = min_size(max_size(arena->chunk_bytes, arena->last_peak_bytes), most);
    bytes = min_size(max_size(bytes, size), MOST_CHUNK_BYTES);
    return (size_t)1 << highest_bit(2 * pages_for(bytes) - 1);
}

/* Makes a chunk of at least `size` bytes the newest, or fails. The caller holds the lock, which
 * this gives up meanwhile. If another thread has made room by then, the chunk becomes a spare. */
static bool grow(struct arena *arena, size_t size) {
    if (arena->confined) return false;
    struct run *chunk = size <= budget_tightest(&arena->budget) ? take_spare(arena, size) : NULL;
    if (chunk) {
        push_chunk(arena, chunk);
        return true;
    }
    size_t pages = next_chunk_pages(arena, size);
    struct link *newest = arena->chunks.last;
    arena_unlock(arena);
    if (pages == 1) chunk = take_cached_page(arena, size);
    while (!chunk && !(chunk = budget_take(&arena->budget, size, pages)) &&
           release_spares(arena, 0))
        continue;
    if (chunk) adopt(arena, chunk, false);
    arena_lock(arena);
    bool overtaken = arena->chunks.last != newest;
    if (chunk) (overtaken ? add_spare : push_chunk)(arena, chunk);
    return chunk || overtaken;
}

static bool is_limited(const struct arena *arena) {
    return arena && budget_tightest(&arena->budget) != NO_LIMIT;
}

/* As much as the task before this one needed too. Those who share a limit cannot take each
 * other's spares, so theirs go to the engine, which keeps pages warm for everyone. An arena that
 * could still have its first child keeps too little to matter. */
static size_t warm_bytes(const struct arena *arena) {
    if (arena->draws_on_heap || is_limited(arena->parent) ||
        (is_limited(arena) && load_relaxed(&arena->births)))
        return 0;
    return min_size(clamp_size(arena->last_peak_bytes, LEAST_WARM_BYTES, MOST_WARM_BYTES),
                    budget_tightest(&arena->budget) / 64);
}

/* Big blocks */

static bool is_big(size_t size, size_t alignment) {
    return size > BIG_BYTES || alignment > PAGE_BYTES;
}

static void *allocate_big(struct arena *arena, size_t size, size_t alignment, bool zeroed) {
    struct run *run;
    while (!(run = budget_take_large(&arena->budget, size, alignment, zeroed)))
        if (!release_spares(arena, 0)) return NULL;
    adopt(arena, run, true);
    arena_lock(arena);
    ((struct piece *)run)->serial = ++arena->serial;
    list_push_back(&arena->bigs, &run->link);
    arena->big_bytes += run_bytes(run);
    arena_unlock(arena);
    return run->start;
}

static struct piece *find_big(const struct arena *arena, const void *block) {
    if ((uintptr_t)block % PAGE_BYTES) return NULL;
    struct piece *piece = (struct piece *)page_run_if_tagged(page_of(block), TAG_ARENA);
    return piece && piece->arena == arena && piece->big ? piece : NULL;
}

static void free_big(struct arena *arena, struct run *run) {
    arena_lock(arena);
    list_remove(&arena->bigs, &run->link);
    arena->big_bytes -= run_bytes(run);
    arena_unlock(arena);
    page_mark(run_first(run), run, TAG_NONE);
    budget_release_large(&arena->budget, run);
}

static void replace_big(struct arena *arena, const struct run *old, struct run *run) {
    arena_lock(arena);
    struct link place = run->link = old->link;
    *(place.previous ? &place.previous->next : &arena->bigs.first) = &run->link;
    *(place.next ? &place.next->previous : &arena->bigs.last) = &run->link;
    arena->big_bytes += run_bytes(run) - run_bytes(old);
    arena_unlock(arena);
}

/* It keeps its number and its place, so a rewind frees it no sooner than it would have. Its record
 * may change, so another stands in for it meanwhile. */
static void *resize_big(struct arena *arena, struct piece *piece, size_t size) {
    struct piece stand_in = {.serial = piece->serial};
    replace_big(arena, &piece->run, &stand_in.run);
    struct run *run;
    while (!(run = budget_resize_large(&arena->budget, &piece->run, size)) &&
           release_spares(arena, 0))
        continue;
    if (run) {
        adopt(arena, run, true);
        piece = (struct piece *)run;
        piece->serial = stand_in.serial;
    }
    replace_big(arena, &stand_in.run, &piece->run);
    return run ? run->start : NULL;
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
        arena->chunk_bytes -= run_bytes(chunk);
        add_spare(arena, chunk);
    }
}

void arena_drop_runs(struct arena *arena, uint64_t serial) {
    drop_runs(arena, serial);
    release_spares(arena, warm_bytes(arena));
    if (arena->chunks.last)
        set_chunk_window(arena, (struct run *)arena->chunks.last);
    else
        arena_open_buffer(arena);
}

void arena_release_all(struct arena *arena) {
    sampled_free_after(arena->sampled, 0);
    if (arena->chunk_bytes == PAGE_BYTES) release_only_page(arena);
    drop_runs(arena, 0);
    release_spares(arena, 0);
}

void arena_start_over(struct arena *arena) {
    drop_runs(arena, 0);
    bool limited = is_limited(arena);
    size_t needed = max_size(arena->peak_bytes, LEAST_WARM_BYTES);
    if (limited || arena->draws_on_heap || arena->spare_bytes > LEAST_WARM_BYTES)
        release_spares(arena, min_size(warm_bytes(arena), needed));
    arena->last_peak_bytes = arena->peak_bytes;
    arena->peak_bytes = 0;
    arena_open_buffer(arena);
    if (!arena->buffer && !limited && arena->spares.last) push_chunk(arena, take_spare(arena, 0));
}

/* Allocating */

static void *take_from_chunks(struct arena *arena, size_t size, size_t alignment) {
    void *block;
    arena_lock(arena);
    while (!(block = window_take(arena->window, size, alignment)) && !is_big(size, alignment) &&
           grow(arena, align_up(size, min_size(alignment, ALIGNMENT))))
        continue;
    arena_unlock(arena);
    return block;
}

/* Opens a window of up to `bytes`, and takes the block from it. */
static void *take_from_new_window(struct arena *arena, struct window *window, size_t bytes,
                                  size_t size, size_t alignment) {
    size_t least = align_up(size, ALIGNMENT);
    arena_lock(arena);
    while (window_room(arena->window) < least && grow(arena, least)) continue;
    bytes = min_size(bytes, align_down(window_room(arena->window), ALIGNMENT));
    if (bytes >= least) window_set(window, window_take(arena->window, bytes, ALIGNMENT), bytes);
    arena_unlock(arena);
    return window_take(window, size, alignment);
}

static void *allocate_watched(struct arena *arena, size_t size, size_t alignment, bool zeroed) {
    if (!budget_obtain_bytes(&arena->budget, size)) return out_of_memory();
    void *block = watch_allocate(arena->watch, size, alignment, zeroed);
    if (!block) budget_refund(&arena->budget, size);
    return block;
}

/* Whoever allocated the caller's buffer answers for the blocks in it. */
static void *sample(struct arena *arena, void *block, size_t size) {
    if (likely(!arena->sampled) || (uintptr_t)block - (uintptr_t)arena->buffer < arena->buffer_size)
        return block;
    arena_lock(arena);
    uint64_t serial = ++arena->serial;
    arena_unlock(arena);
    return sampled_allocate(arena->sampled, block, size, serial);
}

static void *take_shared(struct arena *arena, size_t size, size_t alignment) {
    void *block = window_take(arena_own_window(arena), size, alignment);
    if (block) return block;
    size_t bytes;
    struct window *window = windows_plan(arena, size, alignment, &bytes);
    return window ? take_from_new_window(arena, window, bytes, size, alignment)
                  : take_from_chunks(arena, size, alignment);
}

static void *allocate(struct arena *arena, size_t size, size_t alignment, bool zeroed) {
    size = max_size(size, 1);
    if (arena->watch) return allocate_watched(arena, size, alignment, zeroed);
    void *block = (arena->windows ? take_shared : take_from_chunks)(arena, size, alignment);
    if (!block) {
        if (arena->confined || !is_big(size, alignment)) return out_of_memory();
        return sample(arena, allocate_big(arena, size, alignment, zeroed), size);
    }
    sample(arena, block, size);
    return zeroed ? memset(block, 0, size) : block;
}

static NOINLINE void *allocate_aligned(tarn_arena *head, size_t alignment, size_t size) {
    if (!is_power_of_two(alignment)) return fail_with(EINVAL);
    return allocate(arena_of(head), size, alignment, false);
}

/* Every allocation by a shared arena's own handle comes here, so this repeats the inline paths for
 * a window.
 */
void *tarn_arena_alloc_slowly(tarn_arena *head, size_t alignment, size_t size) {
    if (likely(windows_of(head))) {
        struct window *window = load_relaxed(&windows_of(head)->of_thread[thread_index]);
        char *block = window->head.low;
        size_t rounded = align_up(size, ALIGNMENT);
        if (likely(alignment == ALIGNMENT && rounded - 1 < window_room(window))) {
            window->head.low = block + rounded;
            TARN_ARENA_PREFETCH(block);
            return block;
        }
        if (alignment < ALIGNMENT && is_power_of_two(alignment) && size - 1 < window_room(window))
            return window_take(window, size, alignment);
    }
    return allocate_aligned(head, alignment, size);
}

void *tarn_arena_calloc(tarn_arena *head, size_t count, size_t size) {
    if (__builtin_mul_overflow(count, size, &size)) return out_of_memory();
    return allocate(arena_of(head), size, ALIGNMENT, true);
}

/* Chunks can be neighbours, so a block that ends at `low` may lie in another. */
static bool is_newest_low(const struct window *window, const char *block, size_t size) {
    return (uintptr_t)block >= (uintptr_t)window->start &&
           (uintptr_t)block + align_up(size, ALIGNMENT) == (uintptr_t)window->head.low;
}

void tarn_arena_free(tarn_arena *head, void *block, size_t size) {
    struct arena *arena = arena_of(head);
    if (!block) return;
    size = max_size(size, 1);
    struct window *window = arena_own_window(arena);
    struct piece *big = find_big(arena, block);
    if (big) {
        sampled_free(arena->sampled, block);
        free_big(arena, &big->run);
    } else if (arena->watch) {
        budget_refund(&arena->budget, watch_free(arena->watch, block, size));
    } else if (is_newest_low(window, block, size)) {
        window->head.low = block;
        sampled_free(arena->sampled, block);
    } else if (block == window->head.high && size <= (size_t)(window->end - window->head.high)) {
        window->head.high += size;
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
    if (growth && !budget_obtain_bytes(&arena->budget, growth)) return out_of_memory();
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
    struct window *window = arena_own_window(arena);
    struct piece *big = find_big(arena, block);
    if (big) return sample_again(arena, block, resize_big(arena, big, size), size);
    if (is_newest_low(window, block, old_size) &&
        size <= align_down((size_t)(window->head.high - (char *)block), ALIGNMENT)) {
        window->head.low = (char *)block + align_up(size, ALIGNMENT);
        return sample_again(arena, block, block, size);
    }
    if (size <= old_size) return block;
    void *moved = tarn_arena_alloc(head, size);
    if (!moved) return NULL;
    memcpy(moved, block, old_size);
    tarn_arena_free(head, block, old_size);
    return moved;
}
