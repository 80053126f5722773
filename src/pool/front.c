#include "pool/front.h"

#include "heap/thread.h"
#include "page/metadata.h"

#include <string.h>

#define STACK_BYTES (256 * KIB) /* of the objects in it */
enum { STACK_MOST = 255, SPARSE_STACK = 8, SHARED_BITE = 1024 };

/* This many adjacent objects are worth a slow call of their own. */
enum { STRETCH = 32 };

void front_configure(struct pool_front *front, struct tarn_front *path, size_t stride,
                     bool shared) {
    front->path = path ? path : &front->own;
    front->path->stride = stride;
    front->depth = (uint16_t)min_size(STACK_BYTES / stride, STACK_MOST);
    front->bite = shared ? SHARED_BITE : SPAN_MOST_BLOCKS;
}

/* The stack */

void front_lend_stack(struct pool_front *front, void **stack, size_t slots) {
    front->depth = (uint16_t)(slots - 1);
    front->path->bottom = stack + front->depth;
    *front->path->bottom = NULL;
}

static size_t stack_bytes(const struct pool_front *front) {
    return (front->depth + (size_t)1) * sizeof(void *);
}

static bool has_stack(struct pool_front *front) {
    if (front->path->bottom || !front->depth) return front->depth;
    void **stack = metadata_allocate(stack_bytes(front), self.shard);
    if (stack) front->path->bottom = stack + front->depth;
    return stack;
}

void front_free_stack(struct pool_front *front) {
    if (front->path->bottom) metadata_free(front->path->bottom - front->depth, stack_bytes(front));
}

/* Returns all but the newest `kept`. */
static void flush_stack(struct tarn_front *path, struct store *store, size_t kept) {
    size_t count = (size_t)-path->top;
    if (count <= kept) return;
    store_put(store, path->bottom + path->top + kept, count - kept);
    memmove(path->bottom - kept, path->bottom + path->top, kept * sizeof(void *));
    path->top = -(ptrdiff_t)kept;
}

/* Each object in the stack can keep a span from going back, and will if a large pool is emptied in
 * random order. So once little of a pool is in use, its stack is no deeper than that is in spans.
 */
static size_t stack_room(const struct pool_front *front, const struct store *store) {
    size_t capacity = load_relaxed(&store->capacity), taken = load_relaxed(&store->taken);
    size_t live = excess_over(taken, front_count(front, store->stride) + front->depth);
    if (capacity / SPARSE_STACK <= max_size(live, store->span_most)) return front->depth;
    return min_size(max_size(live / store->span_most, SPARSE_STACK), front->depth);
}

/* Streaks */

static size_t streak_length(const struct pool_front *front, size_t stride) {
    uintptr_t first = front->streak_first, last = front->path->last;
    return front->path->step ? (first < last ? last - first : first - last) / stride + 1 : 0;
}

static uintptr_t streak_lowest(const struct pool_front *front) {
    return min_size(front->streak_first, front->path->last);
}

/* Returns its length, which is 0 if there was none. */
static size_t end_streak(struct pool_front *front, struct store *store) {
    size_t length = streak_length(front, store->stride);
    if (length) store_put_adjacent(store, (char *)streak_lowest(front), length);
    front->path->last = front->path->step = 0;
    return length;
}

/* The step from each of the newest objects in the stack to the next, and on to `object`; or 0. */
static uintptr_t stack_step(const struct tarn_front *path, const void *object) {
    if (-path->top < SPARSE_STACK || path->stride > STREAK_MOST_STRIDE) return 0;
    void **newest = path->bottom + path->top;
    uintptr_t step = (uintptr_t)object - (uintptr_t)newest[0];
    if (step != path->stride && step != -path->stride) return 0;
    return (uintptr_t)object - (uintptr_t)newest[SPARSE_STACK - 1] == SPARSE_STACK * step ? step
                                                                                          : 0;
}

/* The slow paths */

void *front_refill(struct pool_front *front, struct store *store) {
    if (unlikely(store->tours)) return store_take_toured(store);
    struct tarn_front *path = front->path;
    end_streak(front, store);
    front->overflowed = false;
    if (path->bottom) path->limit = -(ptrdiff_t)front->depth;

    char *first;
    size_t batch = front->depth / 2 + 1u;
    size_t count = store_take_adjacent(store, min_size(STRETCH, batch), front->bite, &first);
    if (!count) {
        if (!store_at_hand(store)) return NULL;
        if (has_stack(front)) {
            count = min_size(batch, store_at_hand(store));
            store_take(store, path->bottom - count, count);
            path->top = 1 - (ptrdiff_t)count;
            path->limit = -(ptrdiff_t)front->depth;
            return *(path->bottom - count);
        }
        count = store_take_adjacent(store, 1, front->bite, &first);
    }
    path->next = (uintptr_t)first + path->stride;
    path->end = (uintptr_t)first + count * path->stride;
    return first;
}

void front_overflow(struct pool_front *front, struct store *store, void *object) {
    struct tarn_front *path = front->path;
    uintptr_t step = path->step;
    if (step ? (uintptr_t)object == path->last : path->top && object == path->bottom[path->top])
        misuse_double_free(object);
    if (unlikely(store->tours || !has_stack(front))) {
        store_put(store, &object, 1);
        return;
    }

    if (end_streak(front, store) < STRETCH) step = stack_step(path, object);
    if (step) {
        flush_stack(path, store, 0);
        path->limit = 0;
        front->streak_first = path->last = (uintptr_t)object;
        path->step = step;
        return;
    }

    /* Churn keeps the newer half. A second overflow in a row means that the pool is emptying. */
    size_t room = stack_room(front, store);
    bool full = path->top;
    flush_stack(path, store, front->overflowed ? 0 : room / 2);
    front->overflowed = full;
    path->limit = -(ptrdiff_t)room;
    path->bottom[--path->top] = object;
}

void front_drain(struct pool_front *front, struct store *store) {
    struct tarn_front *path = front->path;
    end_streak(front, store);
    flush_stack(path, store, 0);
    store_put_adjacent(store, (char *)path->next, (path->end - path->next) / store->stride);
    path->next = path->end = 0;
    path->limit = 0;
}

/* Looking */

bool front_holds(const struct pool_front *front, const void *object) {
    const struct tarn_front *path = front->path;
    uintptr_t address = (uintptr_t)object;
    for (ptrdiff_t index = path->top; index; index++)
        if (path->bottom[index] == object) return true;
    return address - path->next < path->end - path->next ||
           address - streak_lowest(front) < streak_length(front, path->stride) * path->stride;
}

/* The inline path cannot afford atomic fields, and statistics can afford a stale one. */
__attribute__((no_sanitize("thread"))) size_t front_count(const struct pool_front *front,
                                                          size_t stride) {
    const volatile struct tarn_front *path = front->path;
    uintptr_t first = front->streak_first, last = path->last;
    size_t streak = path->step ? (first < last ? last - first : first - last) + stride : 0;
    return (size_t)-path->top + (path->end - path->next + streak) / stride;
}
