/* Every invariant of a pool or a multipool that no other thread is using. */
#ifndef TARN_TESTS_POOL_CHECK_H
#define TARN_TESTS_POOL_CHECK_H

#include "pool/multipool.h"
#include "pool/pool.h"

#include "support/test.h"

void check_depot(struct depot *depot);

static inline void check_pool(tarn_pool *pool) { check_depot(&pool_of(pool)->depot); }
static inline void check_multipool(tarn_multipool *pool) {
    check_depot(&multipool_of(pool)->depot);
}

#endif
