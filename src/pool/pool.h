/* The record behind a tarn_pool: a pool core with one slab list, and the hooks. */
#ifndef TARN_POOL_POOL_H
#define TARN_POOL_POOL_H

#include "pool/core.h"

#include <tarn/pool.h>

struct pool {
    tarn_pool handle;
    bool plain;      /* it has no hooks, and is neither watched nor sampled */
    bool finalizing; /* a clear or a destroy is running `finalize` */
    size_t size;     /* as it was asked for */
    bool (*construct)(void *object, void *context);
    void (*finalize)(void *object, void *context);
    void *context;
    struct pool_core core;
};

static inline struct pool *pool_of(tarn_pool *handle) { return (struct pool *)handle; }

/* Runs `finalize`, if there is one, on every live object. */
void pool_finalize_all(struct pool *pool);

#endif
