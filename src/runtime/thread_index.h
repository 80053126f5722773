/* A thread's index is a small number that one thread has to itself, and that passes to another when
 * it ends. An object that threads share can thus keep a part for each, and nothing of it lies in a
 * thread.
 */
#ifndef TARN_RUNTIME_THREAD_INDEX_H
#define TARN_RUNTIME_THREAD_INDEX_H

#include "base/compiler.h"

enum { THREAD_INDEX_COUNT = 256 };

/* 0 for none. */
extern INTERNAL THREAD_LOCAL size_t thread_index;

/* For a thread without one. It gets none if all are taken, a mode is set, there is no os_barrier,
 * or its end would go unnoticed because it has not joined. A lock may be held. */
void thread_index_take(void);

void thread_index_leave(void);
void thread_indexes_reset_in_child(void);

#endif
