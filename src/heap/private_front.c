#include "heap/private_front.h"

#include "malloc/thread.h"
#include "meta/metadata.h"

#include <string.h>

/* A heap that is hardly used is not worth a front, nor a brief one a deep front. */
enum { CALLS_WITHOUT_FRONT = 32, MISSES_WHILE_SHALLOW = 2048 };

THREAD_LOCAL struct tarn_heap *recent_heap;

static size_t slot_bytes(bool deep) {
    return (front_bottom_slot(deep, CLASS_COUNT - 1) + 1) * sizeof(void *);
}

static size_t front_size(bool deep) { return sizeof(struct front) + slot_bytes(deep); }

static struct front *front_create(struct tarn_heap *heap, bool deep) {
    struct front *front = metadata_allocate(front_size(deep), self.shard);
    if (!front) return NULL;
    front->deep = deep;
    memset((void *)front->slots, 0xFF, slot_bytes(deep));
    front->slots[0] = NULL;
    for (size_t size_class = 0; size_class < CLASS_COUNT; size_class++) {
        *front_bottom(front, size_class) = NULL;
        store_relaxed(&front->top[size_class], front_bottom(front, size_class));
    }
    front->door.next = (struct asymmetric_lock *)heap->all_fronts;
    heap->all_fronts = front;
    store_relaxed(&heap->fronts[thread_index], front);
    return front;
}

static NOINLINE struct front *first_front(struct tarn_heap *heap) {
    if (heap->locked_calls++ < CALLS_WITHOUT_FRONT) return NULL;
    if (!thread_index) thread_index_take();
    if (!thread_index) return NULL;
    struct front *inherited = load_relaxed(&heap->fronts[thread_index]);
    return inherited ? inherited : front_create(heap, false);
}

static COLD struct front *deepen(struct tarn_heap *heap, struct front *shallow) {
    struct front *front = front_create(heap, true);
    if (!front) return shallow;
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++) {
        size_t depth = front_depth(shallow, size_class);
        void **top = front_bottom(front, size_class) - depth;
        memcpy((void *)top, (void *)load_relaxed(&shallow->top[size_class]), depth * sizeof *top);
        store_relaxed(&front->top[size_class], top);
    }
    struct front *before = front;
    while (front_after(before) != shallow) before = front_after(before);
    before->door.next = shallow->door.next;
    metadata_free(shallow, front_size(false));
    return front;
}

struct front *front_for(struct tarn_heap *heap) {
    if (heap->released) return NULL;
    struct front *front = load_relaxed(&heap->fronts[thread_index]);
    if (unlikely(!front)) front = first_front(heap);
    if (!front) return NULL;
    if (unlikely(++front->misses == MISSES_WHILE_SHALLOW) && !front->deep)
        front = deepen(heap, front);
    asymmetric_open(&front->door);
    return front;
}

void fronts_close(struct tarn_heap *heap) {
    struct front *own = load_relaxed(&heap->fronts[thread_index]);
    if (own) store_relaxed(&own->door.open, false);
    asymmetric_close_all((struct asymmetric_lock *)heap->all_fronts, NULL);
}

void fronts_discount(struct tarn_heap *heap, size_t *blocks, size_t *bytes) {
    for (struct front *front = heap->all_fronts; front; front = front_after(front))
        for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++) {
            size_t count = front_depth(front, size_class);
            *blocks = excess_over(*blocks, count);
            *bytes = excess_over(*bytes, count * classes.size[size_class]);
        }
}

void fronts_delete(struct tarn_heap *heap) {
    if (!heap->all_fronts) return;
    for (struct front *front; (front = heap->all_fronts);) {
        heap->all_fronts = front_after(front);
        metadata_free(front, front_size(front->deep));
    }
    for (size_t seat = 0; seat < THREAD_INDEX_COUNT; seat++)
        store_relaxed(&heap->fronts[seat], NULL);
}

void fronts_reset_in_child(struct tarn_heap *heap) {
    for (struct front *front = heap->all_fronts; front; front = front_after(front))
        asymmetric_leave(&front->door);
}
