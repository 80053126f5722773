#include "central/recut.h"

enum { WORDS = SURVIVOR_GRANULES / 64 };

static bool bit_at(const uint64_t *words, size_t index) {
    return words[index / 64] >> index % 64 & 1;
}

static void fill_bits(uint64_t *words, size_t first, size_t count, bool value) {
    for (size_t end = first + count, length; first < end; first += length) {
        length = min_size(end - first, 64 - first % 64);
        uint64_t bits = bit_range(first % 64, length);
        words[first / 64] = value ? words[first / 64] | bits : words[first / 64] & ~bits;
    }
}

/* Whether a survivor overlaps the block with this index, among blocks of so many granules. */
static bool is_overlapped(const struct survivors *survivors, size_t index, size_t granules) {
    size_t first = index * granules, end = first + granules;
    return next_bit(survivors->covered, first, align_up(end, 64)) < end;
}

/* The blocks of a new size that no survivor overlaps. Returns how many, and sets their bits. It
 * takes one step for each stretch of covered granules in a word. */
static size_t find_free(const struct survivors *survivors, size_t granules, size_t capacity,
                        uint64_t *bits) {
    uint64_t reciprocal = reciprocal_of(granules);
    size_t taken = 0, next = 0;
    if (bits) fill_bits(bits, 0, capacity, true);
    for (size_t word = 0; word < WORDS; word++) {
        uint64_t covered = survivors->covered[word];
        uint64_t firsts = covered & ~(covered << 1), lasts = covered & ~(covered >> 1);
        for (; firsts; firsts &= firsts - 1, lasts &= lasts - 1) {
            size_t first =
                (size_t)((word * 64 + lowest_bit(firsts)) * reciprocal >> RECIPROCAL_SHIFT);
            size_t last =
                (size_t)((word * 64 + lowest_bit(lasts)) * reciprocal >> RECIPROCAL_SHIFT);
            first = max_size(first, next);
            next = min_size(last + 1, capacity);
            taken += excess_over(next, first);
            if (bits) fill_bits(bits, first, excess_over(next, first), false);
        }
    }
    return capacity - taken;
}

static size_t capacity_for(const struct span *span, size_t block_size) {
    return min_size(span_room(span) / block_size, SPAN_INLINE_BLOCKS);
}

static void note_blocked(struct span *span, size_t usable) {
    span->blocked = min_size((span->capacity - usable) * 16 / span->capacity, 15) & 15;
}

static void cut_around(struct span *span, size_t block_size, const struct survivors *survivors) {
    span->block_size = (uint32_t)block_size;
    span->reciprocal = reciprocal_of(block_size);
    span->capacity = (uint16_t)capacity_for(span, block_size);
    fill_bits(span->inline_bits, 0, SPAN_INLINE_BLOCKS, false);
    span->free_count = (uint16_t)find_free(survivors, block_size / BLOCK_ALIGNMENT, span->capacity,
                                           span->inline_bits);
    note_blocked(span, span->free_count);
}

static size_t granule_of(const struct span *span, const void *block) {
    return (size_t)((const char *)block - span_base(span)) / BLOCK_ALIGNMENT;
}

size_t span_survivor_size(const struct span *span, const void *block) {
    const struct survivors *survivors = span_survivors(span);
    size_t first = granule_of(span, block), end = first + 1;
    if (!survivors || first >= SURVIVOR_GRANULES || !bit_at(survivors->covered, first)) return 0;
    if (!bit_at(survivors->starts, first) || (uintptr_t)block % BLOCK_ALIGNMENT)
        misuse_interior_pointer(block);
    for (; end < SURVIVOR_GRANULES; end = align_down(end, 64) + 64) {
        uint64_t stops = (survivors->starts[end / 64] | ~survivors->covered[end / 64]) >> end % 64;
        if (stops) return (end + lowest_bit(stops) - first) * BLOCK_ALIGNMENT;
    }
    return (SURVIVOR_GRANULES - first) * BLOCK_ALIGNMENT;
}

size_t span_free_survivor(struct span *span, const void *block, struct survivors **unused) {
    struct survivors *survivors = span_survivors(span);
    size_t size = span_survivor_size(span, block), first = granule_of(span, block);
    if (!size) return 0;
    size_t count = size / BLOCK_ALIGNMENT, granules = span->block_size / BLOCK_ALIGNMENT;
    set_bit(survivors->starts, first, false);
    fill_bits(survivors->covered, first, count, false);
    size_t end = min_size((first + count - 1) / granules + 1, span->capacity);
    for (size_t index = first / granules; index < end; index++)
        if (!is_overlapped(survivors, index, granules)) span_put_range(span, index, 1);
    note_blocked(span, find_free(survivors, granules, span->capacity, NULL));
    if (next_bit(survivors->starts, 0, SURVIVOR_GRANULES) == SURVIVOR_GRANULES) {
        *unused = survivors;
        store_relaxed(&span->survivors, NULL);
    }
    return size;
}

/* The survivors that there would be if the span were cut again now. */
static void list_live(const struct span *span, struct survivors *live) {
    const struct survivors *old = span_survivors(span);
    size_t granules = span->block_size / BLOCK_ALIGNMENT;
    *live = old ? *old : (struct survivors){0};
    uint64_t usable[SPAN_INLINE_BLOCKS / 64] = {0};
    find_free(live, granules, span->capacity, usable);
    for (size_t word = 0; word < COUNT_OF(usable); word++) usable[word] &= ~span->inline_bits[word];
    for (size_t index = 0;
         (index = next_bit(usable, index, SPAN_INLINE_BLOCKS)) < SPAN_INLINE_BLOCKS; index++) {
        set_bit(live->starts, index * granules, true);
        fill_bits(live->covered, index * granules, granules, true);
    }
}

void span_copy_gaps(const struct span *span, struct span *copy) {
    enum { STEP = USUAL_SPAN / SPAN_INLINE_BLOCKS };
    __builtin_memcpy((void *)copy, span, sizeof *copy);
    copy->free_bits = copy->inline_bits;
    if (!span_survivors(span)) return;
    struct survivors live;
    list_live(span, &live);
    cut_around(copy, STEP, &live);
}

bool span_plan_recut(const struct span *span, size_t block_size, struct survivors *plan) {
    size_t bytes = run_bytes(&span->run);
    if (bytes > USUAL_SPAN || block_size > bytes / 2) return false;
    if (span_offset(span) && block_size % (2 * CACHE_LINE) == 0) return false; /* may be aligned */
    list_live(span, plan);
    size_t capacity = capacity_for(span, block_size);
    return 2 * find_free(plan, block_size / BLOCK_ALIGNMENT, capacity, NULL) > capacity;
}

void span_recut(struct span *span, size_t block_size, const struct survivors *plan,
                struct survivors **record) {
    struct survivors *survivors = span_survivors(span);
    if (!survivors) {
        survivors = *record;
        *record = NULL;
    }
    *survivors = *plan;
    atomic_store_explicit(&span->survivors, survivors, memory_order_release);
    cut_around(span, block_size, plan);
}

struct span_use span_use(const struct span *span) {
    const struct survivors *survivors = span_survivors(span);
    size_t granules = span->block_size / BLOCK_ALIGNMENT;
    size_t usable =
        survivors ? find_free(survivors, granules, span->capacity, NULL) : span->capacity;
    struct span_use use = {.blocks = usable - span->free_count};
    use.bytes = use.blocks * span->block_size;
    for (size_t word = 0; survivors && word < WORDS; word++) {
        use.survivors += count_bits(survivors->starts[word]);
        use.bytes += count_bits(survivors->covered[word]) * BLOCK_ALIGNMENT;
    }
    use.blocks += use.survivors;
    return use;
}
