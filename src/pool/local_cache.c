#include "pool/local_cache.h"

#include "malloc/thread.h"
#include "meta/metadata.h"
#include "pool/loan.h"
#include "pool/slice.h"

#include <string.h>

/* The most bytes of objects in a stack; and in the stack or the stretch of one of many threads. */
#define STACK_BYTES (256 * KIB)
#define SHARED_BYTES (32 * KIB)

enum { SHALLOW_STACK = 16, USUAL_STACK = 256, DEEP_STACK = 1024, SPARSE_STACK = 8 };

/* This many adjacent objects are worth a slow call of their own. */
enum { STRETCH = 32 };

void local_cache_configure(struct local_cache *cache, struct tarn_front *front, size_t stride,
                           bool shared) {
    cache->front = front ? front : &cache->own;
    cache->front->stride = stride;
    cache->usual = (uint16_t)min_size((shared ? SHARED_BYTES : STACK_BYTES) / stride, USUAL_STACK);
    cache->bite = shared ? (uint16_t)max_size(SHARED_BYTES / stride, 1) : SPAN_MOST_BLOCKS;
}

/* The stack */

static void **stack_at(const struct tarn_front *front, ptrdiff_t index) {
    return (void **)&front->bottom[index];
}

struct cache_stack cache_stack_create(size_t depth) {
    struct tarn_slot *slots = metadata_allocate(depth * sizeof *slots, self.shard);
    return (struct cache_stack){slots, slots ? depth : 0};
}

void cache_stack_destroy(struct cache_stack stack) {
    if (stack.slots) metadata_free(stack.slots, stack.depth * sizeof *stack.slots);
}

struct cache_stack local_cache_stack(const struct local_cache *cache) {
    return (struct cache_stack){cache->depth ? cache->front->bottom - cache->depth : NULL,
                                cache->depth};
}

struct cache_stack local_cache_offer_stack(struct local_cache *cache, struct cache_stack stack) {
    struct tarn_front *front = cache->front;
    struct cache_stack old = local_cache_stack(cache);
    cache->wanted = 0;
    if (stack.depth <= old.depth) return stack;
    struct tarn_slot *bottom = stack.slots + stack.depth;
    if (front->top)
        memcpy(bottom + front->top, front->bottom + front->top,
               (size_t)-front->top * sizeof *bottom);
    if (front->limit && front->limit == -(ptrdiff_t)old.depth)
        front->limit = -(ptrdiff_t)stack.depth;
    front->bottom = bottom;
    cache->depth = (uint16_t)stack.depth;
    cache->overflowed = false;
    return old;
}

/* For a stack that has proved too small. That of a class which lives in slices grows in steps, and
 * only a private one of small objects grows beyond the usual depth. */
static void want_deeper_stack(struct local_cache *cache, const struct slab_list *slabs) {
    size_t depth = cache->usual;
    if (slices_suit(slabs))
        depth = min_size(depth, max_size(4 * (size_t)cache->depth, SHALLOW_STACK));
    else if (cache->depth == USUAL_STACK && slabs->stride <= STACK_BYTES / DEEP_STACK &&
             cache->bite >= DEEP_STACK)
        depth = DEEP_STACK;
    if (depth > cache->depth && !slabs->buffer_spans) cache->wanted = (uint16_t)depth;
}

/* Returns all but the newest `kept`. */
static void flush_stack(struct tarn_front *front, struct slab_list *slabs, size_t kept) {
    size_t count = (size_t)-front->top;
    if (count <= kept) return;
    slab_list_put(slabs, stack_at(front, front->top) + kept, count - kept);
    memmove(front->bottom - kept, front->bottom + front->top, kept * sizeof *front->bottom);
    front->top = -(ptrdiff_t)kept;
}

/* Each object in the stack can keep a span from going back, and will if a large pool is emptied in
 * random order. So once little of a pool is in use, its stack is no deeper than that is in spans.
 */
static size_t stack_room(const struct local_cache *cache, const struct slab_list *slabs) {
    size_t capacity = load_relaxed(&slabs->capacity), taken = load_relaxed(&slabs->taken);
    size_t live = excess_over(taken, local_cache_count(cache, slabs->stride) + cache->depth);
    if (capacity / SPARSE_STACK <= max_size(live, slabs->span_most)) return cache->depth;
    return min_size(max_size(live / slabs->span_most, SPARSE_STACK), cache->depth);
}

/* Streaks */

static size_t distance(uintptr_t a, uintptr_t b) { return a < b ? b - a : a - b; }

static size_t streak_bytes(const struct local_cache *cache) {
    return distance(cache->streak_first, cache->front->expected);
}

static uintptr_t streak_lowest(const struct local_cache *cache) {
    return min_size(cache->streak_first, cache->front->expected - cache->front->step);
}

/* Returns its length, which is 0 if there was none. */
static size_t end_streak(struct local_cache *cache, struct slab_list *slabs) {
    if (!cache->front->step) return 0;
    size_t length = streak_bytes(cache) / slabs->stride;
    slab_list_put_adjacent(slabs, (char *)streak_lowest(cache), length);
    cache->streak_first = cache->front->expected = cache->front->step = 0;
    return length;
}

/* The step from each of the last few frees to the next, and on to `object`; or 0. */
static uintptr_t recent_step(const struct tarn_front *front, uintptr_t object) {
    enum { FEW = 8 };
    if (-front->top < FEW || front->stride > STREAK_MOST_STRIDE) return 0;
    uintptr_t step = object - front->newest;
    uintptr_t earlier = (uintptr_t)*stack_at(front, front->top + FEW - 1);
    return distance(object, front->newest) == front->stride && earlier + FEW * step == front->newest
               ? step
               : 0;
}

/* The slow paths */

static bool has_newest(const struct tarn_front *front) { return front->newest > TARN_FRONT_VACANT; }

static void flush_newest(struct tarn_front *front, struct slab_list *slabs) {
    if (has_newest(front)) slab_list_put(slabs, &(void *){(void *)front->newest}, 1);
}

static void *refill_stack(struct local_cache *cache, struct slab_list *slabs, size_t count) {
    struct tarn_front *front = cache->front;
    void **objects = stack_at(front, -(ptrdiff_t)count);
    slab_list_take(slabs, objects, count);
    front->top = 1 - (ptrdiff_t)count;
    front->limit = -(ptrdiff_t)cache->depth;
    return *objects;
}

void *local_cache_refill(struct local_cache *cache, struct slab_list *slabs) {
    if (unlikely(slabs->iterations)) return slab_list_take_iterated(slabs);
    struct tarn_front *front = cache->front;
    end_streak(cache, slabs);
    cache->overflowed = false;
    front->newest = cache->usual || cache->depth ? TARN_FRONT_VACANT : 0;
    front->limit = -(ptrdiff_t)cache->depth;

    char *first;
    size_t batch = min_size(cache->depth, USUAL_STACK) / 2;
    size_t count = slab_list_take_adjacent(slabs, min_size(STRETCH, batch), cache->bite, &first);
    if (count < STRETCH && cache->depth < cache->usual && slabs->at_hand > cache->depth)
        want_deeper_stack(cache, slabs);
    if (!count)
        return slabs->at_hand ? refill_stack(cache, slabs, min_size(batch, slabs->at_hand)) : NULL;
    front->next = (uintptr_t)first + front->stride;
    front->end = (uintptr_t)first + count * front->stride;
    return first;
}

/* A class has the alignment of any power of two that divides it. */
void *local_cache_borrow(struct local_cache *cache, struct slab_list *slabs) {
    struct tarn_front *front = cache->front;
    struct borrower borrower = {slabs->stride, slabs->stride & -slabs->stride, &slabs->lender};
    void *loans[STRETCH];
    size_t room = (size_t)(front->top - front->limit);
    size_t count = loan_take(slabs->account, borrower, loans, min_size(room + 1, STRETCH));
    if (!count) return NULL;
    add_relaxed(&slabs->taken, count);
    while (--count) *stack_at(front, --front->top) = loans[count];
    if (!cache->depth) want_deeper_stack(cache, slabs);
    return *loans;
}

/* Churn keeps the newer half. A second overflow in a row means that the pool is emptying. */
static void push_newest(struct local_cache *cache, struct slab_list *slabs) {
    struct tarn_front *front = cache->front;
    bool full = front->top;
    if (front->top == -(ptrdiff_t)cache->depth) want_deeper_stack(cache, slabs);
    size_t room = stack_room(cache, slabs);
    flush_stack(front, slabs, cache->overflowed ? 0 : room / 2);
    cache->overflowed = full;
    front->limit = -(ptrdiff_t)room;
    if (has_newest(front)) *stack_at(front, --front->top) = (void *)front->newest;
}

/* A streak leaves `newest` where it is, since the inline path would fill a vacancy first. */
void local_cache_overflow(struct local_cache *cache, struct slab_list *slabs, void *object) {
    struct tarn_front *front = cache->front;
    uintptr_t address = (uintptr_t)object, step = front->step;
    if (address == front->newest || address == front->expected - step) misuse_double_free(object);
    if (unlikely(slabs->iterations || !cache->depth)) {
        want_deeper_stack(cache, slabs);
        slab_list_put(slabs, &object, 1);
        return;
    }

    if (end_streak(cache, slabs) < STRETCH) step = recent_step(front, address);
    if (step) {
        flush_stack(front, slabs, 0);
        front->limit = 0;
        cache->streak_first = address;
        front->expected = address + step;
        front->step = step;
    } else {
        push_newest(cache, slabs);
        front->newest = address;
    }
}

void local_cache_drain(struct local_cache *cache, struct slab_list *slabs) {
    struct tarn_front *front = cache->front;
    end_streak(cache, slabs);
    flush_stack(front, slabs, 0);
    flush_newest(front, slabs);
    slab_list_put_adjacent(slabs, (char *)front->next, (front->end - front->next) / slabs->stride);
    front->newest = front->next = front->end = 0;
    front->limit = 0;
}

/* Looking */

bool local_cache_holds(const struct local_cache *cache, const void *object) {
    const struct tarn_front *front = cache->front;
    uintptr_t address = (uintptr_t)object;
    for (ptrdiff_t index = front->top; index; index++)
        if (*stack_at(front, index) == object) return true;
    return address == front->newest || address - front->next < front->end - front->next ||
           address - streak_lowest(cache) < streak_bytes(cache);
}

/* The inline path cannot afford atomic fields, and statistics can afford a stale one. */
UNSYNCHRONISED size_t local_cache_count(const struct local_cache *cache, size_t stride) {
    const volatile struct tarn_front *front = cache->front;
    size_t bytes = front->end - front->next + distance(cache->streak_first, front->expected);
    return (front->newest > TARN_FRONT_VACANT) + (size_t)-front->top + bytes / stride;
}
