// All of Tarn's C and C++ interface, except the replacement of new in <tarn/new_delete.hpp>.
//
// "Failure: as new" in these headers means: call the new-handler and try again, until there is no
// handler, and then throw std::bad_alloc. The limit of one pool, arena or heap throws at once. Bad
// options throw std::invalid_argument. Without exceptions, the program stops with a message
// instead.
#ifndef TARN_TARN_HPP
#define TARN_TARN_HPP

#include <tarn/tarn.h>

#include <tarn/allocator.hpp>
#include <tarn/arena.hpp>
#include <tarn/arena_object.hpp>
#include <tarn/fixed.hpp>
#include <tarn/heap.hpp>
#include <tarn/multipool.hpp>
#include <tarn/pool.hpp>
#include <tarn/pooled.hpp>
#include <tarn/resource.hpp>
#include <tarn/task.hpp>

#endif
