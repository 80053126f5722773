/* Finding a better place for a live block, for a program that can mend its own pointers. */
#ifndef TARN_CENTRAL_DEFRAGMENT_H
#define TARN_CENTRAL_DEFRAGMENT_H

#include "central/central.h"

/* Takes a free block of the same class from a span that is at least as full as that of `block`.
 * Returns NULL if a move would not help to empty that span. It never needs a new one. The caller
 * holds no lock, and then gives `block` to central_return: a thread cache would use it again. */
void *central_take_from_fuller_span(const void *block);

#endif
