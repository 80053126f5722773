/* What the operators of the shared library and of the archive have in common. */
#ifndef TARN_OVERRIDE_NEW_H
#define TARN_OVERRIDE_NEW_H

#include <tarn/heap.h>

/* Parts of the mangled names. */
#if __SIZEOF_SIZE_T__ == 8
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGNMENT "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

enum new_step { NEW_CALL_HANDLER, NEW_TRY_AGAIN, NEW_THROW };

/* The new-handler is the process's, and is not called for the limit of the heap in use. The first
 * answer about that may stem from an older request, so a new attempt confirms it.
 * <tarn/detail/failure.hpp> does the same in C++. */
static inline enum new_step new_step_after(unsigned earlier_failures, bool has_handler) {
    if (!has_handler) return NEW_THROW;
    tarn_heap *heap = tarn_heap_use(NULL);
    if (!heap) return NEW_CALL_HANDLER;
    tarn_heap_use(heap);
    if (!tarn_process_refused()) return NEW_THROW;
    return earlier_failures ? NEW_CALL_HANDLER : NEW_TRY_AGAIN;
}

#endif
