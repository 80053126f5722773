/* A front is some free blocks of one private heap that one thread takes and returns with no lock
 * and no atomic instruction. It belongs to the heap, and the thread finds it by its seat.
 *
 * Any thread can close its door and take the blocks back, as a limit, a trim or a release requires.
 * No seats are given out while a mode is set, so a hit needs no test for one. */
#ifndef TARN_HEAP_PRIVATE_FRONT_H
#define TARN_HEAP_PRIVATE_FRONT_H

#include "heap/private.h"
#include "sync/asymmetric.h"

/* A stack for each class, as in a thread's cache: it grows downwards from a null. The stacks lie
 * end to end and no other slot is ever null, so a stack is full when it meets the null of the one
 * below. That of class 0 is both empty and full.
 *
 * The store to `top` completes a change, so the child of a fork can keep the blocks of threads that
 * it does not have. */
struct front {
    struct asymmetric_lock door;
    bool deep; /* it has missed often, and has been given longer stacks */
    unsigned misses;
    _Atomic(void **) top[CLASS_COUNT];
    void *slots[];
};

static inline struct front *front_after(struct front *front) {
    return (struct front *)front->door.next;
}

/* Where this thread freed last. That heap may be gone. */
extern INTERNAL THREAD_LOCAL struct tarn_heap *recent_heap;

/* Where the null of a class's stack is. Stacks are shorter from 256 bytes on, and again from 1 KiB.
 */
static inline size_t front_bottom_slot(bool deep, size_t size_class) {
    size_t small = 32 * min_size(size_class, 16) + 16 * min_size(excess_over(size_class, 16), 16);
    return 1 + (deep ? 8 * small : small) + 4 * excess_over(size_class, 32);
}

static inline void **front_bottom(struct front *front, size_t size_class) {
    return &front->slots[front_bottom_slot(front->deep, size_class)];
}

static inline size_t front_room(struct front *front, size_t size_class) {
    return (size_t)(front_bottom(front, size_class) - front_bottom(front, size_class - 1)) - 1;
}

static inline size_t front_depth(struct front *front, size_t size_class) {
    return (size_t)(front_bottom(front, size_class) - load_relaxed(&front->top[size_class]));
}

ALWAYS_INLINE void *front_pop(struct front *front, size_t size_class) {
    void **top = load_relaxed(&front->top[size_class]), *block = *top;
    if (likely(block)) store_relaxed(&front->top[size_class], top + 1);
    return block;
}

/* Fails if the stack is full, or if the block is the one just pushed. */
ALWAYS_INLINE bool front_push(struct front *front, size_t size_class, void *block) {
    void **top = load_relaxed(&front->top[size_class]);
    if (unlikely(!top[-1]) || unlikely(*top == block)) return false;
    top[-1] = block;
    atomic_store_explicit(&front->top[size_class], top - 1, memory_order_release);
    return true;
}

/* A block from this thread's front, or NULL. */
ALWAYS_INLINE void *private_try_allocate(struct tarn_heap *heap, size_t size) {
    struct front *front = load_relaxed(&heap->fronts[thread_index]);
    if (unlikely(size > SMALL_MOST) || unlikely(!front)) return NULL;
    size_t size_class = class_of(size);
    void *block = likely(asymmetric_enter(&front->door)) ? front_pop(front, size_class) : NULL;
    asymmetric_leave(&front->door);
    return block;
}

/* Takes any pointer, with its page's tag. Succeeds if it is a private heap's block that fits in
 * this thread's front. */
ALWAYS_INLINE bool private_try_free(void *block, unsigned tag) {
    if (unlikely(!tag_is_private(tag))) return false;
    struct span *span = span_of(block);

    /* Guessing the heap lets the processor load the front while it still waits for the span. */
    struct tarn_heap *heap = recent_heap;
    uintptr_t difference = (uintptr_t)heap ^ (uintptr_t)span->owner;
    settle_in_register(difference);
    if (unlikely(difference)) {
        heap = recent_heap = span->owner;
        settle_in_register(heap);
    }
    struct front *front = load_relaxed(&heap->fronts[thread_index]);
    if (unlikely(!front) || unlikely((uintptr_t)block % BLOCK_ALIGNMENT)) return false;
    size_t size_class = private_class_of_tag(tag);
    bool pushed = likely(asymmetric_enter(&front->door)) && front_push(front, size_class, block);
    asymmetric_leave(&front->door);
    return pushed;
}

/* The caller of these holds the heap's lock. */

/* This thread's front, now open; or NULL if it gets none. Each call counts as a miss. */
struct front *front_for(struct tarn_heap *heap);

/* Closes every front, and waits until no thread is inside one. */
void fronts_close(struct tarn_heap *heap);

/* Subtracts what the fronts hold. */
void fronts_discount(struct tarn_heap *heap, size_t *blocks, size_t *bytes);

/* These two need no lock, but a heap that nobody else is using. */
void fronts_delete(struct tarn_heap *heap);
void fronts_reset_in_child(struct tarn_heap *heap);

#endif
