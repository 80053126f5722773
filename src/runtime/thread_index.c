#include "runtime/thread_index.h"

#include "malloc/mode.h"
#include "malloc/thread.h"
#include "os/barrier.h"

enum { SEATS_IN_WORD = 32 };

THREAD_LOCAL size_t thread_index;

static _Atomic uint32_t taken_seats[THREAD_INDEX_COUNT / SEATS_IN_WORD] = {1};

static uint32_t seat_bit(size_t seat) { return (uint32_t)1 << seat % SEATS_IN_WORD; }

void thread_index_take(void) {
    if (self.stage != THREAD_JOINED || malloc_mode || load_relaxed(&sampler) ||
        !os_barrier_available)
        return;
    for (size_t word = 0; word < COUNT_OF(taken_seats); word++)
        for (uint32_t vacant; (vacant = ~load_relaxed(&taken_seats[word]));) {
            size_t seat = word * SEATS_IN_WORD + lowest_bit(vacant);
            if (atomic_fetch_or(&taken_seats[word], seat_bit(seat)) & seat_bit(seat)) continue;
            thread_index = seat;
            return;
        }
}

void thread_index_leave(void) {
    if (thread_index)
        atomic_fetch_and(&taken_seats[thread_index / SEATS_IN_WORD], ~seat_bit(thread_index));
    thread_index = 0;
}

void thread_indexes_reset_in_child(void) {
    for (size_t word = 0; word < COUNT_OF(taken_seats); word++)
        store_relaxed(&taken_seats[word], word == 0);
    atomic_fetch_or(&taken_seats[thread_index / SEATS_IN_WORD], seat_bit(thread_index));
}
