/* A seat is a small number that one thread has to itself, and that passes to another when it ends.
 * An object that threads share can thus keep a part for each, and nothing of it lies in a thread.
 */
#ifndef TARN_HEAP_SEAT_H
#define TARN_HEAP_SEAT_H

#include "os/compiler.h"

enum { SEAT_COUNT = 256 };

/* 0 for none. */
extern INTERNAL THREAD_LOCAL size_t own_seat;

/* For a thread without one. It gets none if all are taken, a mode is set, there is no os_barrier,
 * or its end would go unnoticed because it has not joined. A lock may be held. */
void seat_take(void);

void seat_leave(void);
void seats_reset_in_child(void);

#endif
