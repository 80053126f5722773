/* Every invariant of a pool or a multipool that no other thread is using. */
#ifndef TARN_TESTS_POOL_CHECK_H
#define TARN_TESTS_POOL_CHECK_H

#include "pool/multipool.h"
#include "pool/pool.h"

#include "support/test.h"

static inline void check_pool(tarn_pool *pool) { core_validate(&pool_of(pool)->core); }
static inline void check_multipool(tarn_multipool *pool) {
    core_validate(&multipool_of(pool)->core);
}

#endif
