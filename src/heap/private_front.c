#include "heap/private_front.h"

#include "heap/mode.h"
#include "heap/thread.h"
#include "os/barrier.h"
#include "os/process.h"
#include "page/metadata.h"

/* A heap that is hardly used is not worth a front. */
enum { CALLS_WITHOUT_FRONT = 32, SPINS = 1000, SEATS_IN_WORD = 32 };

THREAD_LOCAL size_t own_seat;

static _Atomic uint32_t taken_seats[SEAT_COUNT / SEATS_IN_WORD] = {1};

static uint32_t seat_bit(size_t seat) { return (uint32_t)1 << seat % SEATS_IN_WORD; }

/* Only a thread whose end will be noticed may have a seat. */
static void seat_take(void) {
    if (self.stage != THREAD_JOINED || heap_mode || !os_barrier_available()) return;
    for (size_t word = 0; word < COUNT_OF(taken_seats); word++)
        for (uint32_t vacant; (vacant = ~load_relaxed(&taken_seats[word]));) {
            size_t seat = word * SEATS_IN_WORD + lowest_bit(vacant);
            if (atomic_fetch_or(&taken_seats[word], seat_bit(seat)) & seat_bit(seat)) continue;
            own_seat = seat;
            return;
        }
}

void seat_leave(void) {
    if (own_seat) atomic_fetch_and(&taken_seats[own_seat / SEATS_IN_WORD], ~seat_bit(own_seat));
    own_seat = 0;
}

void seats_reset_in_child(void) {
    for (size_t word = 0; word < COUNT_OF(taken_seats); word++)
        store_relaxed(&taken_seats[word], word == 0);
    atomic_fetch_or(&taken_seats[own_seat / SEATS_IN_WORD], seat_bit(own_seat));
}

static NOINLINE struct front *front_create(struct tarn_heap *heap) {
    if (heap->locked_calls++ < CALLS_WITHOUT_FRONT) return NULL;
    if (!own_seat) seat_take();
    if (!own_seat) return NULL;
    struct front *front = load_relaxed(&heap->fronts[own_seat]);
    if (front) return front; /* left by the last thread in this seat */
    front = metadata_allocate(sizeof *front, self.shard);
    if (!front) return NULL;
    for (size_t i = 0; i < FRONT_CLASSES; i++) store_relaxed(&front->stacks[i].top, FRONT_ROOM);
    list_push_front(&heap->all_fronts, &front->link);
    store_relaxed(&heap->fronts[own_seat], front);
    return front;
}

struct front_stack *front_stack_for(struct tarn_heap *heap, size_t size_class) {
    if (size_class > FRONT_CLASSES || heap->released) return NULL;
    struct front *front = load_relaxed(&heap->fronts[own_seat]);
    if (unlikely(!front)) front = front_create(heap);
    if (!front) return NULL;
    store_relaxed(&front->open, true);
    return &front->stacks[size_class - 1];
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
        for (size_t i = 0; i < FRONT_CLASSES; i++) {
            size_t count = FRONT_ROOM - load_relaxed(&((struct front *)link)->stacks[i].top);
            *blocks = excess_over(*blocks, count);
            *bytes = excess_over(*bytes, count * classes.size[i + 1]);
        }
}

void fronts_delete(struct tarn_heap *heap) {
    if (!heap->all_fronts.first) return;
    for (struct front *front; (front = list_pop(&heap->all_fronts));)
        metadata_free(front, sizeof *front);
    for (size_t seat = 0; seat < SEAT_COUNT; seat++) store_relaxed(&heap->fronts[seat], NULL);
}

void fronts_reset_in_child(struct tarn_heap *heap) {
    for (struct link *link = heap->all_fronts.first; link; link = link->next)
        store_relaxed(&((struct front *)link)->busy, false);
}
