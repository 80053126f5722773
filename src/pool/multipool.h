/* The record behind a tarn_multipool: a pool core with a slab list for each class, and a ledger of
 * the blocks that are larger. */
#ifndef TARN_POOL_MULTIPOOL_H
#define TARN_POOL_MULTIPOOL_H

#include "pool/core.h"
#include "pool/ledger.h"

#include <tarn/multipool.h>

struct multipool {
    tarn_multipool handle;
    bool observed; /* it is watched or sampled */
    struct pool_core core;
    struct ledger ledger; /* under the core's lock, as are the next two */
    size_t raiser;        /* the size of the newest larger block, if it raised the peak */
    unsigned lender;      /* see loan.h */
};

static inline struct multipool *multipool_of(tarn_multipool *handle) {
    return (struct multipool *)handle;
}

#endif
