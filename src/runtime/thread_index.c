#include "runtime/thread_index.h"

#include "malloc/mode.h"
#include "malloc/thread.h"
#include "os/barrier.h"

enum { INDEXES_IN_WORD = 32 };

THREAD_LOCAL size_t thread_index;

static _Atomic uint32_t taken[THREAD_INDEX_COUNT / INDEXES_IN_WORD] = {1};

static uint32_t index_bit(size_t index) { return (uint32_t)1 << index % INDEXES_IN_WORD; }

void thread_index_take(void) {
    if (self.stage != THREAD_JOINED || malloc_mode || !os_barrier_available) return;
    for (size_t word = 0; word < COUNT_OF(taken); word++)
        for (uint32_t vacant; (vacant = ~load_relaxed(&taken[word]));) {
            size_t index = word * INDEXES_IN_WORD + lowest_bit(vacant);
            if (atomic_fetch_or(&taken[word], index_bit(index)) & index_bit(index)) continue;
            thread_index = index;
            return;
        }
}

void thread_index_leave(void) {
    if (thread_index)
        atomic_fetch_and(&taken[thread_index / INDEXES_IN_WORD], ~index_bit(thread_index));
    thread_index = 0;
}

void thread_indexes_reset_in_child(void) {
    for (size_t word = 0; word < COUNT_OF(taken); word++) store_relaxed(&taken[word], word == 0);
    atomic_fetch_or(&taken[thread_index / INDEXES_IN_WORD], index_bit(thread_index));
}
