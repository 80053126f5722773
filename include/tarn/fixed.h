/* A heap inside buffers that the caller owns, for firmware and real-time code.
 *
 * This header and fixed.c stand alone: they need no operating system, and nothing of the C library
 * but memcpy and memset. Failure is therefore NULL or -1 without errno.
 *
 * Threads: a heap has no lock. Calls on one heap must not overlap, unless all of them take it as
 * const. Different heaps share nothing.
 *
 * Time: "constant" means bounded whatever the heap's size and state. With guards on, a call also
 * takes time in proportion to its block. Naming a misuse may take a walk of the heap. */
#ifndef TARN_FIXED_H
#define TARN_FIXED_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

typedef struct tarn_fixed tarn_fixed;

typedef enum tarn_fixed_error {
    TARN_FIXED_OK,
    TARN_FIXED_DOUBLE_FREE,     /* the pointer leads into memory that is already free */
    TARN_FIXED_BAD_POINTER,     /* it is not the start of a block of this heap */
    TARN_FIXED_BROKEN_TAG,      /* a boundary tag or a free block's links were overwritten */
    TARN_FIXED_UNDERFLOW,       /* with guards: a write before the block */
    TARN_FIXED_OVERFLOW,        /* with guards: a write past its end */
    TARN_FIXED_WRITE_AFTER_FREE /* with guards: a write to free memory */
} tarn_fixed_error;

/* A zeroed field means its default. */
typedef struct tarn_fixed_options {
    /* Told of misuse. `address` is the pointer that was passed or the damaged block; for a write
     * after free it is the first changed byte. The hook must not change the heap. If it returns,
     * the call fails and changes nothing, except that an allocation goes on after a write after
     * free. Without a hook, misuse stops the program with a trap instruction. */
    void (*on_error)(tarn_fixed_error error, const void *address, void *context);
    void *context;
    /* Puts 0xFD on both sides of each block, fills fresh memory with 0xCD and free memory with
     * 0xDD, and checks them. Costs 24 bytes a block. */
    bool guards;
    size_t reserved[5]; /* must be zero */
} tarn_fixed_options;

/* Sizes are in bytes and include each block's tag, padding and guards. */
typedef struct tarn_fixed_stats {
    size_t capacity; /* the buffers, less the heap's own records */
    size_t used;     /* in live blocks */
    size_t peak;     /* the high-water mark of `used` */
    size_t blocks;   /* how many are live */
    size_t refusals; /* requests that found no room, or whose size overflowed */
    size_t reserved[3];
} tarn_fixed_stats;

/* Makes a heap in `buffer`, which may have any address and must not move. The handle lies inside
 * it, and there is nothing to destroy. 4 KiB is always enough. Returns NULL, with the buffer
 * untouched, if it is null, has no room for a block or is 512 GiB or more (2 GiB with 32-bit
 * pointers), or if a reserved option is set. `options` may be null. Writes a few KiB at most, or
 * with guards the whole buffer. */
tarn_fixed *tarn_fixed_init(void *buffer, size_t size);
tarn_fixed *tarn_fixed_init_with(void *buffer, size_t size, const tarn_fixed_options *options);

/* Gives the heap one more buffer, of any size. No block spans two buffers. Returns 0, or -1 if
 * tarn_fixed_init's limits rule the buffer out or it overlaps one that the heap has. Linear in the
 * number of buffers, which has no effect on the time of allocating and freeing. */
int tarn_fixed_add(tarn_fixed *heap, void *buffer, size_t size);

/* Returns a block aligned for any type (max_align_t), or NULL if `size` is more than
 * tarn_fixed_largest. A size of zero gives a unique block. Constant time. */
void *tarn_fixed_alloc(tarn_fixed *heap, size_t size);

/* The same for `count` zeroed elements; NULL also if the product overflows. Linear in the size. */
void *tarn_fixed_calloc(tarn_fixed *heap, size_t count, size_t size);

/* Returns a block at a multiple of `alignment`, or NULL if that is no power of two or there is no
 * room. The bytes skipped to get there stay free. Constant time. */
void *tarn_fixed_aligned_alloc(tarn_fixed *heap, size_t alignment, size_t size);

/* Resizes `block`: in place and in constant time if it can, and otherwise by moving it, which keeps
 * only the default alignment. Shrinking never fails or moves. Returns NULL, with the block intact,
 * if there is no room. A null block is allocated; a size of zero frees it and returns NULL. */
void *tarn_fixed_realloc(tarn_fixed *heap, void *block, size_t size);

/* Frees `block`, which may be null, and merges it with its free neighbours. Constant time. */
void tarn_fixed_free(tarn_fixed *heap, void *block);

/* How many bytes of `block` may be used: at least its requested size, and with guards exactly that.
 * Zero for a null block. Constant time. */
size_t tarn_fixed_usable_size(const tarn_fixed *heap, const void *block);

/* The largest size that tarn_fixed_alloc grants now: every request up to it succeeds, and every
 * larger one fails. Zero if the heap is full, when even a request for zero fails. Constant time. */
size_t tarn_fixed_largest(const tarn_fixed *heap);

/* Constant time. */
tarn_fixed_stats tarn_fixed_get_stats(const tarn_fixed *heap);

/* Calls `visit` for every block, live or free, with its usable size: buffer by buffer as they were
 * given, and in address order within each. `visit` must not change the heap. Returns 0, or the
 * first nonzero result of `visit`, which stops the walk, or -1 after reporting damage. */
int tarn_fixed_walk(const tarn_fixed *heap,
                    int (*visit)(void *block, size_t size, bool live, void *context),
                    void *context);

/* Verifies every tag, list, count, guard and fill. Returns the first fault, and tells the hook of
 * it if there is one; it never traps. Linear in the number of blocks, or with guards in bytes. */
tarn_fixed_error tarn_fixed_check(const tarn_fixed *heap);

/* A few words for `error`, such as "double free". Never NULL. */
const char *tarn_fixed_error_text(tarn_fixed_error error);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

#endif
