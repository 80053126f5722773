/* All of Tarn's C interface. */
#ifndef TARN_TARN_H
#define TARN_TARN_H

#include <tarn/arena.h>
#include <tarn/debug.h>
#include <tarn/fixed.h>
#include <tarn/heap.h>
#include <tarn/malloc.h>
#include <tarn/multipool.h>
#include <tarn/pool.h>
#include <tarn/profile.h>
#include <tarn/stats.h>

#endif
