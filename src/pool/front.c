#include "pool/front.h"

#include "malloc/thread.h"
#include "meta/metadata.h"

#include <string.h>

/* The most bytes of objects in a stack; and in the stack or the stretch of one of many threads. */
#define STACK_BYTES (256 * KIB)
#define SHARED_BYTES (32 * KIB)

enum { FIRST_STACK = 256, DEEP_STACK = 1024, SPARSE_STACK = 8 };

/* This many adjacent objects are worth a slow call of their own. */
enum { STRETCH = 32 };

void front_configure(struct pool_front *front, struct tarn_front *path, size_t stride,
                     bool shared) {
    front->path = path ? path : &front->own;
    front->path->stride = stride;
    front->depth = (uint16_t)min_size((shared ? SHARED_BYTES : STACK_BYTES) / stride, FIRST_STACK);
    front->bite = shared ? (uint16_t)max_size(SHARED_BYTES / stride, 1) : SPAN_MOST_BLOCKS;
}

/* The stack */

static void **stack_at(const struct tarn_front *path, ptrdiff_t index) {
    return (void **)&path->bottom[index];
}

void front_lend_stack(struct pool_front *front, struct tarn_slot *stack, size_t slots) {
    front->depth = (uint16_t)slots;
    front->path->bottom = stack + slots;
}

static size_t stack_bytes(const struct pool_front *front) {
    return front->depth * sizeof(struct tarn_slot);
}

static bool has_stack(struct pool_front *front) {
    if (front->path->bottom || !front->depth) return front->depth;
    struct tarn_slot *stack = metadata_allocate(stack_bytes(front), self.shard);
    if (stack) front->path->bottom = stack + front->depth;
    return stack;
}

void front_free_stack(struct pool_front *front) {
    if (front->path->bottom) metadata_free(front->path->bottom - front->depth, stack_bytes(front));
}

/* A stack that overflows with scattered objects is made deeper, once. Returns whether it was. */
static bool deepen_stack(struct pool_front *front, const struct store *store) {
    struct tarn_front *path = front->path;
    if (path->top != -FIRST_STACK || front->depth != FIRST_STACK) return false;
    if (store->lodged || store->stride > STACK_BYTES / DEEP_STACK || front->bite < DEEP_STACK)
        return false;
    struct tarn_slot *stack = metadata_allocate(DEEP_STACK * sizeof *stack, self.shard);
    if (!stack) return false;
    memcpy(stack + DEEP_STACK - FIRST_STACK, path->bottom - FIRST_STACK, stack_bytes(front));
    front_free_stack(front);
    front_lend_stack(front, stack, DEEP_STACK);
    return true;
}

/* Returns all but the newest `kept`. */
static void flush_stack(struct tarn_front *path, struct store *store, size_t kept) {
    size_t count = (size_t)-path->top;
    if (count <= kept) return;
    store_put(store, stack_at(path, path->top) + kept, count - kept);
    memmove(path->bottom - kept, path->bottom + path->top, kept * sizeof *path->bottom);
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

static size_t distance(uintptr_t a, uintptr_t b) { return a < b ? b - a : a - b; }

static size_t streak_bytes(const struct pool_front *front) {
    return distance(front->streak_first, front->path->expected);
}

static uintptr_t streak_lowest(const struct pool_front *front) {
    return min_size(front->streak_first, front->path->expected - front->path->step);
}

/* Returns its length, which is 0 if there was none. */
static size_t end_streak(struct pool_front *front, struct store *store) {
    if (!front->path->step) return 0;
    size_t length = streak_bytes(front) / store->stride;
    store_put_adjacent(store, (char *)streak_lowest(front), length);
    front->streak_first = front->path->expected = front->path->step = 0;
    return length;
}

/* The step from each of the last few frees to the next, and on to `object`; or 0. */
static uintptr_t recent_step(const struct tarn_front *path, uintptr_t object) {
    enum { FEW = 8 };
    if (-path->top < FEW || path->stride > STREAK_MOST_STRIDE) return 0;
    uintptr_t step = object - path->newest;
    uintptr_t earlier = (uintptr_t)*stack_at(path, path->top + FEW - 1);
    return distance(object, path->newest) == path->stride && earlier + FEW * step == path->newest
               ? step
               : 0;
}

/* The slow paths */

static bool has_newest(const struct tarn_front *path) { return path->newest > TARN_FRONT_VACANT; }

static void flush_newest(struct tarn_front *path, struct store *store) {
    if (has_newest(path)) store_put(store, &(void *){(void *)path->newest}, 1);
}

static void *refill_stack(struct pool_front *front, struct store *store, size_t count) {
    struct tarn_front *path = front->path;
    void **objects = stack_at(path, -(ptrdiff_t)count);
    store_take(store, objects, count);
    path->top = 1 - (ptrdiff_t)count;
    path->limit = -(ptrdiff_t)front->depth;
    return *objects;
}

void *front_refill(struct pool_front *front, struct store *store) {
    if (unlikely(store->tours)) return store_take_toured(store);
    struct tarn_front *path = front->path;
    end_streak(front, store);
    front->overflowed = false;
    path->newest = front->depth ? TARN_FRONT_VACANT : 0;
    if (path->bottom) path->limit = -(ptrdiff_t)front->depth;

    char *first;
    size_t batch = min_size(front->depth, FIRST_STACK) / 2;
    size_t count = store_take_adjacent(store, min_size(STRETCH, batch), front->bite, &first);
    if (!count) {
        if (!store_at_hand(store)) return NULL;
        if (has_stack(front))
            return refill_stack(front, store, min_size(batch, store_at_hand(store)));
        count = store_take_adjacent(store, 1, front->bite, &first);
    }
    path->next = (uintptr_t)first + path->stride;
    path->end = (uintptr_t)first + count * path->stride;
    return first;
}

/* Churn keeps the newer half. A second overflow in a row means that the pool is emptying. */
static void push_newest(struct pool_front *front, struct store *store) {
    struct tarn_front *path = front->path;
    bool full = !deepen_stack(front, store) && path->top;
    size_t room = stack_room(front, store);
    flush_stack(path, store, front->overflowed ? 0 : room / 2);
    front->overflowed = full;
    path->limit = -(ptrdiff_t)room;
    if (has_newest(path)) *stack_at(path, --path->top) = (void *)path->newest;
}

/* A streak leaves `newest` where it is, since the inline path would fill a vacancy first. */
void front_overflow(struct pool_front *front, struct store *store, void *object) {
    struct tarn_front *path = front->path;
    uintptr_t address = (uintptr_t)object, step = path->step;
    if (address == path->newest || address == path->expected - step) misuse_double_free(object);
    if (unlikely(store->tours || !has_stack(front))) {
        store_put(store, &object, 1);
        return;
    }

    if (end_streak(front, store) < STRETCH) step = recent_step(path, address);
    if (step) {
        flush_stack(path, store, 0);
        path->limit = 0;
        front->streak_first = address;
        path->expected = address + step;
        path->step = step;
    } else {
        push_newest(front, store);
        path->newest = address;
    }
}

void front_drain(struct pool_front *front, struct store *store) {
    struct tarn_front *path = front->path;
    end_streak(front, store);
    flush_stack(path, store, 0);
    flush_newest(path, store);
    store_put_adjacent(store, (char *)path->next, (path->end - path->next) / store->stride);
    path->newest = path->next = path->end = 0;
    path->limit = 0;
}

/* Looking */

bool front_holds(const struct pool_front *front, const void *object) {
    const struct tarn_front *path = front->path;
    uintptr_t address = (uintptr_t)object;
    for (ptrdiff_t index = path->top; index; index++)
        if (*stack_at(path, index) == object) return true;
    return address == path->newest || address - path->next < path->end - path->next ||
           address - streak_lowest(front) < streak_bytes(front);
}

/* The inline path cannot afford atomic fields, and statistics can afford a stale one. */
UNSYNCHRONISED size_t front_count(const struct pool_front *front, size_t stride) {
    const volatile struct tarn_front *path = front->path;
    size_t bytes = path->end - path->next + distance(front->streak_first, path->expected);
    return (path->newest > TARN_FRONT_VACANT) + (size_t)-path->top + bytes / stride;
}
