#include "central/span.h"

#include "os/memory.h"
#include "page/page.h"

/* Adjacent pointers, in a register that every 64-bit processor has. */
typedef uintptr_t pair __attribute__((vector_size(2 * sizeof(void *))));

void span_free_all(struct span *span) {
    uint64_t *bits = span->free_bits;
    size_t left = span->free_count = span->capacity;
    for (; left > 64; left -= 64) *bits++ = UINT64_MAX;
    *bits = bit_range(0, left);
}

struct span *span_format_part(struct run *run, size_t block_size, size_t capacity, uint64_t *bits,
                              void *owner) {
    struct span *span = (struct span *)run;
    uint32_t size = (uint32_t)block_size;
    run->colour = 0;
    span->owner = owner;
    span->free_bits = bits ? bits : span->inline_bits;
    span->block_size = size;
    span->reciprocal = reciprocal_of(size);
    span->capacity = (uint16_t)capacity;
    span->purged = span->watched = 0;
    span->list = span->touched = 0;
    span->blocked = span->watched_pages = 0;
    span_free_all(span);
    return span;
}

struct span *span_format(struct run *run, size_t block_size, uint64_t *bits, void *owner) {
    uint32_t capacity = (uint32_t)run_bytes(run) / (uint32_t)block_size;
    return span_format_part(run, block_size, capacity, bits, owner);
}

static void list_whole_word(void **blocks, uintptr_t first, size_t size) {
    pair next = {first, first + size};
#pragma GCC unroll 32
    for (size_t i = 0; i < 64; i += 2, next += 2 * size)
        __builtin_memcpy(blocks + i, &next, sizeof next);
}

size_t span_take(struct span *span, void **blocks, size_t count) {
    count = min_size(count, span->free_count);
    span->free_count = (uint16_t)(span->free_count - count);
    size_t size = span->block_size;
    uintptr_t first = (uintptr_t)span_base(span);
    void **end = blocks + count;
    for (uint64_t *word = span->free_bits; blocks < end; word++, first += 64 * size) {
        uint64_t bits = *word;
        if (bits == UINT64_MAX && end - blocks >= 64) {
            list_whole_word(blocks, first, size);
            blocks += 64;
            bits = 0;
        }
        for (; bits && blocks < end; bits &= bits - 1)
            *blocks++ = (void *)(first + lowest_bit(bits) * size);
        *word = bits;
    }
    return count;
}

void span_put_range(struct span *span, size_t first, size_t count) {
    span->free_count = (uint16_t)(span->free_count + count);
    for (size_t end = first + count, length; first < end; first += length) {
        length = min_size(end - first, 64 - first % 64);
        uint64_t *word = &span->free_bits[first / 64], bits = bit_range(first % 64, length);
        if (unlikely(*word & bits))
            misuse_double_free(span_block(span, align_down(first, 64) + lowest_bit(*word & bits)));
        *word |= bits;
    }
}

/* How many of the blocks lie `step` after the one before, counting the first. */
static size_t streak_length(void *const *blocks, size_t count, uintptr_t step) {
    enum { STRIDE = 16 };
    uintptr_t first = (uintptr_t)blocks[0];
    pair expected = {first, first + step};
    size_t length = 0;
    for (; length + STRIDE <= count; length += STRIDE) {
        pair differences = {0, 0}, found;
#pragma GCC unroll 8
        for (size_t i = 0; i < STRIDE; i += 2, expected += 2 * step) {
            __builtin_memcpy(&found, blocks + length + i, sizeof found);
            differences |= found ^ expected;
        }
        if (differences[0] | differences[1]) break;
    }
    while (length < count && (uintptr_t)blocks[length] == first + length * step) length++;
    return length;
}

size_t span_put_streak(struct span *span, void *const *blocks, size_t count) {
    size_t index = span_index(span, blocks[0]), size = span->block_size;
    bool upwards = (uintptr_t)blocks[1] > (uintptr_t)blocks[0];
    count = min_size(count, upwards ? span->capacity - index : index + 1);
    count = streak_length(blocks, count, upwards ? size : -size);
    span_put_range(span, upwards ? index : index + 1 - count, count);
    return count;
}

size_t span_find(const struct span *span, size_t index, bool free) {
    for (; index < span->capacity; index = align_down(index, 64) + 64) {
        uint64_t word = span->free_bits[index / 64], bits = (free ? word : ~word) >> index % 64;
        if (bits) return min_size(index + lowest_bit(bits), span->capacity);
    }
    return span->capacity;
}

static size_t whole_os_pages(char *start, size_t size) {
    return excess_over(align_down((uintptr_t)start + size, os_page_size),
                       align_up((uintptr_t)start, os_page_size));
}

static size_t sum_gaps(const struct span *span, size_t end, size_t (*each)(char *, size_t)) {
    size_t total = 0;
    if ((size_t)span->free_count * span->block_size < os_page_size) return 0;
    for (size_t first, next = 0; (first = span_find(span, next, true)) < span->capacity;) {
        next = span_find(span, first, false);
        size_t to = next < span->capacity ? next * span->block_size : end;
        char *start = first ? span_block(span, first) : span->run.start;
        total += each(start, (size_t)(span_base(span) + to - start));
    }
    return total;
}

static size_t purge_gap(char *start, size_t size) {
    size_t whole = whole_os_pages(start, size);
    return whole && page_purge_inside(start, size) ? whole : 0;
}

size_t span_purgeable(const struct span *span, size_t end) {
    return sum_gaps(span, end, whole_os_pages);
}

size_t span_purge_gaps(const struct span *span, size_t end) {
    return sum_gaps(span, end, purge_gap);
}

size_t span_note_purged(struct span *span, size_t bytes) {
    size_t before = span_purged_bytes(span);
    span->purged = (uint16_t)min_size(max_size(bytes, before) / os_page_size, UINT16_MAX);
    if (span_purged_bytes(span) > before) page_note_purged_inside(span_purged_bytes(span) - before);
    return excess_over(bytes, before);
}

void span_refill(struct span *span) {
    if (span->purged) page_note_refilled(span_purged_bytes(span));
    span->purged = 0;
}

size_t spans_release_purged(struct list *spans) {
    size_t bytes = 0;
    for (struct link *link = spans->first, *next; link; link = next) {
        next = link->next;
        struct span *span = (struct span *)link;
        if (likely(!span->purged)) continue;
        list_remove(spans, link);
        bytes += run_bytes(&span->run);
        page_note_purged_gone(span_purged_bytes(span));
        page_release_purged(&span->run);
    }
    return bytes;
}
