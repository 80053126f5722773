/* Arithmetic on sizes and bits. Alignments are powers of two. */
#ifndef TARN_BASE_BITS_H
#define TARN_BASE_BITS_H

#include "base/compiler.h"

static inline size_t min_size(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t max_size(size_t a, size_t b) { return a > b ? a : b; }

static inline size_t clamp_size(size_t value, size_t least, size_t most) {
    return min_size(max_size(value, least), most);
}

/* a - b, or 0 if that would be negative. */
static inline size_t excess_over(size_t a, size_t b) { return a > b ? a - b : 0; }

static inline void raise_to(_Atomic size_t *maximum, size_t value) {
    size_t seen = atomic_load(maximum);
    while (seen < value && !atomic_compare_exchange_weak(maximum, &seen, value)) continue;
}

static inline bool is_power_of_two(size_t value) { return value && !(value & (value - 1)); }
static inline size_t align_down(size_t value, size_t alignment) { return value & -alignment; }

static inline size_t align_up(size_t value, size_t alignment) {
    return align_down(value + alignment - 1, alignment);
}

/* `word` is not zero. */
static inline unsigned lowest_bit(uint64_t word) { return (unsigned)__builtin_ctzll(word); }
static inline unsigned highest_bit(uint64_t word) { return 63 - (unsigned)__builtin_clzll(word); }

static inline unsigned count_bits(uint64_t word) { return (unsigned)__builtin_popcountll(word); }

/* The first set bit of a bitmap from `index` on, or `end`, which is a multiple of 64. */
static inline size_t next_bit(const uint64_t *words, size_t index, size_t end) {
    for (; index < end; index = align_down(index, 64) + 64) {
        uint64_t bits = words[index / 64] >> index % 64;
        if (bits) return index + lowest_bit(bits);
    }
    return end;
}

static inline void set_bit(uint64_t *words, size_t index, bool value) {
    uint64_t bit = (uint64_t)1 << index % 64;
    words[index / 64] = value ? words[index / 64] | bit : words[index / 64] & ~bit;
}

/* `count` ones from bit `first` up, where count > 0 and first + count <= 64. */
static inline uint64_t bit_range(size_t first, size_t count) {
    return UINT64_MAX >> (64 - count) << first;
}

#endif
