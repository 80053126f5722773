/* The heap's counters as Prometheus text. docs/control.md lists the series. */
#ifndef TARN_PROFILE_METRICS_H
#define TARN_PROFILE_METRICS_H

#include "meta/text.h"

/* Takes time in proportion to the threads and the owners, whatever the size of the heap. The caller
 * holds no lock. */
void metrics_write(struct text *text);

#endif
