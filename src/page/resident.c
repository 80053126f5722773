#include "page/resident.h"

#include "meta/page_map.h"

static uint64_t *word_of(size_t page) { return &page_leaf(page)->resident[page % LEAF_PAGES / 64]; }
static size_t next_word(size_t page) { return align_down(page, 64) + 64; }

/* The bits of `page`'s word from it up to `end`. */
static uint64_t mask_of(size_t page, size_t end) {
    return bit_range(page % 64, min_size(end, next_word(page)) - page);
}

size_t resident_count(size_t first, size_t end) {
    size_t count = 0;
    for (size_t page = first; page < end; page = next_word(page))
        count += count_bits(*word_of(page) & mask_of(page, end));
    return count;
}

static size_t resident_fill(size_t first, size_t end, uint64_t pattern) {
    size_t changed = 0;
    for (size_t page = first; page < end; page = next_word(page)) {
        uint64_t *word = word_of(page), flips = (*word ^ pattern) & mask_of(page, end);
        if (!flips) continue;
        *word ^= flips;
        changed += count_bits(flips);
    }
    return changed;
}

size_t resident_set(size_t first, size_t end) { return resident_fill(first, end, UINT64_MAX); }
size_t resident_clear(size_t first, size_t end) { return resident_fill(first, end, 0); }

size_t resident_first(size_t first, size_t end) {
    for (size_t page = first; page < end; page = next_word(page)) {
        uint64_t bits = *word_of(page) & mask_of(page, end);
        if (bits) return align_down(page, 64) + lowest_bit(bits);
    }
    return end;
}

struct page_range resident_hull(size_t first, size_t end) {
    first = resident_first(first, end);
    while (first < end) {
        size_t base = align_down(end - 1, 64);
        uint64_t bits = *word_of(base) & mask_of(base, end);
        if (bits) return (struct page_range){first, base + highest_bit(bits) + 1};
        end = base;
    }
    return (struct page_range){end, end};
}
