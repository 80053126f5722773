/* A front is a few small, free blocks of one private heap that one thread takes and returns with no
 * lock and no atomic instruction. It belongs to the heap and not to the thread, which has only a
 * seat: a number that picks its front in every heap, and passes to another thread when it ends.
 *
 * Any thread can take the blocks back, as a limit, a trim or a release requires:
 *
 *     the seat's thread           another, holding the heap's lock
 *     busy = true                 open = false
 *     if (open) pop or push       os_barrier()
 *     busy = false                wait until !busy, and empty the front
 *
 * Each side stores and then loads, and the barrier orders that for both. The seat's thread finds
 * the front closed, goes to the lock, and opens it again.
 *
 * No seats are given out while a mode is set, so a hit needs no test for one. */
#ifndef TARN_HEAP_PRIVATE_FRONT_H
#define TARN_HEAP_PRIVATE_FRONT_H

#include "heap/private.h"

#define FRONT_MOST_BYTES KIB
enum { FRONT_CLASSES = 32, FRONT_ROOM = 29 };

struct front {
    struct link link;
    _Atomic bool busy, open;

    /* As in a thread's cache, it grows downwards from a null. The store to `top` completes a
     * change, so the child of a fork can keep the blocks of threads that it does not have. */
    struct front_stack {
        _Atomic size_t top;
        void *blocks[FRONT_ROOM + 1];
    } stacks[FRONT_CLASSES]; /* by class less one */
};
_Static_assert(sizeof(struct front) <= 8 * KIB, "records come in powers of two");

/* 0 for none. No heap has a front there. */
extern INTERNAL THREAD_LOCAL size_t own_seat;

ALWAYS_INLINE void *front_pop(struct front_stack *stack) {
    size_t top = load_relaxed(&stack->top);
    void *block = stack->blocks[top];
    if (likely(block)) store_relaxed(&stack->top, top + 1);
    return block;
}

/* Fails if the stack is full, or if the block is the one just pushed. */
ALWAYS_INLINE bool front_push(struct front_stack *stack, void *block) {
    size_t top = load_relaxed(&stack->top);
    if (unlikely(!top || stack->blocks[top] == block)) return false;
    stack->blocks[top - 1] = block;
    atomic_store_explicit(&stack->top, top - 1, memory_order_release);
    return true;
}

/* Whatever this returns, front_leave follows. */
ALWAYS_INLINE bool front_enter(struct front *front) {
    store_relaxed(&front->busy, true);
    atomic_signal_fence(memory_order_seq_cst);
    return atomic_load_explicit(&front->open, memory_order_acquire);
}

ALWAYS_INLINE void front_leave(struct front *front) {
    atomic_store_explicit(&front->busy, false, memory_order_release);
}

/* A block from this thread's front, or NULL. */
ALWAYS_INLINE void *private_try_allocate(struct tarn_heap *heap, size_t size) {
    struct front *front = load_relaxed(&heap->fronts[own_seat]);
    if (unlikely(size > FRONT_MOST_BYTES || !front)) return NULL;
    struct front_stack *stack = &front->stacks[class_of(size) - 1];
    void *block = likely(front_enter(front)) ? front_pop(stack) : NULL;
    front_leave(front);
    return block;
}

/* Takes any pointer. Succeeds if it is a private heap's block that fits in this thread's front. */
ALWAYS_INLINE bool private_try_free(void *block) {
    size_t seat = own_seat;
    struct span *span =
        seat ? (struct span *)page_run_if_tagged(page_of(block), TAG_PRIVATE) : NULL;
    if (!span || unlikely(span->block_size - 1 >= FRONT_MOST_BYTES)) return false;
    struct front *front = load_relaxed(&((struct tarn_heap *)span->owner)->fronts[seat]);
    if (unlikely(!front || (uintptr_t)block % BLOCK_ALIGNMENT)) return false;
    struct front_stack *stack = &front->stacks[class_of(span->block_size) - 1];
    bool pushed = likely(front_enter(front)) && front_push(stack, block);
    front_leave(front);
    return pushed;
}

/* The caller of these holds the heap's lock. */

/* This thread's stack for the class, in a front that is now open; or NULL if it gets none. */
struct front_stack *front_stack_for(struct tarn_heap *heap, size_t size_class);

/* Closes every front, and waits until no thread is inside one. */
void fronts_close(struct tarn_heap *heap);

/* Subtracts what the fronts hold. */
void fronts_discount(struct tarn_heap *heap, size_t *blocks, size_t *bytes);

/* These two need no lock, but a heap that nobody else is using. */
void fronts_delete(struct tarn_heap *heap);
void fronts_reset_in_child(struct tarn_heap *heap);

void seat_leave(void);
void seats_reset_in_child(void);

#endif
