#include "heap/private_front.h"

#include "heap/thread.h"
#include "os/barrier.h"
#include "os/process.h"
#include "page/metadata.h"

#include <string.h>

/* A heap that is hardly used is not worth a front, nor a brief one a deep front. */
enum { CALLS_WITHOUT_FRONT = 32, MISSES_WHILE_SHALLOW = 2048, SPINS = 1000 };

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
    list_push_front(&heap->all_fronts, &front->link);
    store_relaxed(&heap->fronts[own_seat], front);
    return front;
}

static NOINLINE struct front *first_front(struct tarn_heap *heap) {
    if (heap->locked_calls++ < CALLS_WITHOUT_FRONT) return NULL;
    if (!own_seat) seat_take();
    if (!own_seat) return NULL;
    struct front *inherited = load_relaxed(&heap->fronts[own_seat]);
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
    list_remove(&heap->all_fronts, &shallow->link);
    metadata_free(shallow, front_size(false));
    return front;
}

struct front *front_for(struct tarn_heap *heap) {
    if (heap->released) return NULL;
    struct front *front = load_relaxed(&heap->fronts[own_seat]);
    if (unlikely(!front)) front = first_front(heap);
    if (!front) return NULL;
    if (unlikely(++front->misses == MISSES_WHILE_SHALLOW) && !front->deep)
        front = deepen(heap, front);
    store_relaxed(&front->open, true);
    return front;
}

void fronts_close(struct tarn_heap *heap) {
    struct front *own = load_relaxed(&heap->fronts[own_seat]);
    bool others_were_open = false;
    for (struct link *link = heap->all_fronts.first; link; link = link->next) {
        struct front *front = (struct front *)link;
        others_were_open |= front != own && load_relaxed(&front->open);
        store_relaxed(&front->open, false);
    }
    if (!others_were_open) return;
    os_barrier();
    for (struct link *link = heap->all_fronts.first; link; link = link->next) {
        struct front *front = (struct front *)link;
        for (unsigned spins = 0; atomic_load_explicit(&front->busy, memory_order_acquire); spins++)
            spins < SPINS ? cpu_relax() : os_sleep(1);
    }
}

void fronts_discount(struct tarn_heap *heap, size_t *blocks, size_t *bytes) {
    for (struct link *link = heap->all_fronts.first; link; link = link->next)
        for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++) {
            size_t count = front_depth((struct front *)link, size_class);
            *blocks = excess_over(*blocks, count);
            *bytes = excess_over(*bytes, count * classes.size[size_class]);
        }
}

void fronts_delete(struct tarn_heap *heap) {
    if (!heap->all_fronts.first) return;
    for (struct front *front; (front = list_pop(&heap->all_fronts));)
        metadata_free(front, front_size(front->deep));
    for (size_t seat = 0; seat < SEAT_COUNT; seat++) store_relaxed(&heap->fronts[seat], NULL);
}

void fronts_reset_in_child(struct tarn_heap *heap) {
    for (struct link *link = heap->all_fronts.first; link; link = link->next)
        store_relaxed(&((struct front *)link)->busy, false);
}
