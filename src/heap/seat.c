#include "heap/seat.h"

#include "heap/mode.h"
#include "heap/thread.h"
#include "os/barrier.h"

enum { SEATS_IN_WORD = 32 };

THREAD_LOCAL size_t own_seat;

static _Atomic uint32_t taken_seats[SEAT_COUNT / SEATS_IN_WORD] = {1};

static uint32_t seat_bit(size_t seat) { return (uint32_t)1 << seat % SEATS_IN_WORD; }

void seat_take(void) {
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
