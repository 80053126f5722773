/* A private heap's spans of one class. The caller holds the heap's lock. */
#ifndef TARN_HEAP_SPANS_H
#define TARN_HEAP_SPANS_H

#include "heap/private.h"

struct stack;

/* Takes up to `count` blocks from a class that has a bin. Returns how many. */
size_t heap_spans_take(struct tarn_heap *heap, size_t size_class, void **blocks, size_t count);

/* The blocks' spans may have become mixed since they were taken. */
void heap_spans_put(struct tarn_heap *heap, size_t size_class, void *const *blocks, size_t count,
                    struct list *retired);

/* Returns the oldest blocks of a stack, so that at most `kept` are left. */
void heap_spans_spill(struct tarn_heap *heap, size_t size_class, struct stack *stack, size_t kept,
                      struct list *retired);

void heap_spans_retire_idle(struct tarn_heap *heap, struct list *retired);
void heap_spans_retire_all(struct tarn_heap *heap, struct list *retired);

#endif
