/* Allocation patterns that call only the C library, so that any allocator can be preloaded. Each
 * does a fixed amount of work and returns a checksum that no allocator or schedule may change. */
#ifndef TARN_BENCH_WORKLOADS_H
#define TARN_BENCH_WORKLOADS_H

#include "support.h"

uint64_t batch(void), trees(void), shuffle(void);                   /* nodes.c */
uint64_t churn(void), churn_big(void), handover(void), crowd(void); /* tables.c */
uint64_t heirs(void);                                               /* tables.c */
uint64_t pipeline(void), exchange(void);                            /* messages.c */
uint64_t buffers(void), large(void), grow(void);                    /* buffers.c */
uint64_t blocks(void), scratch(void), sparse(void);                 /* buffers.c */
uint64_t seesaw(void), images(void);                                /* buffers.c */
uint64_t cache(void), swing(void), shift(void), thinning(void);     /* lifetimes.c */
uint64_t brief(void), turns(void), sleepers(void), sharing(void);   /* threads.c */
uint64_t zeroed(void), aligned(void), trims(void);                  /* entry_points.c */
uint64_t rows(void), columns(void), matrix(void);                   /* strides.c */
uint64_t numbers(void);                                             /* numbers.c */

#endif
