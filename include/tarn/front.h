/* The inline part of pools and multipools. Programs compile this layout in, so it never changes.
 * Nothing here is for direct use: include <tarn/pool.h> or <tarn/multipool.h>. */
#ifndef TARN_FRONT_H
#define TARN_FRONT_H

#include <tarn/api.h>

#include <stdint.h>

#ifdef __cplusplus
#define TARN_REINTERPRET(type, value) reinterpret_cast<type>(value)
#else
#define TARN_REINTERPRET(type, value) ((type)(value))
#endif

#ifdef __GNUC__
#define TARN_ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())
#else
#define TARN_ASSUME(condition) ((void)0)
#endif

/* The free objects of one size that are at hand. All zeroes sends every call to the library.
 *
 * Addresses are integers so that a compiler can tell them from the pointers that a program stores,
 * and keep them in registers through a loop. */
struct tarn_front {
    ptrdiff_t top, limit; /* a stack that grows down: bottom[top] is the newest; 0 is empty */
    void **bottom;
    uintptr_t next, end, stride; /* adjacent objects that are handed out in turn */
    uintptr_t last, step;        /* the end of a streak of frees, and the way to its next object */
};

static inline bool tarn_front_take(struct tarn_front *front, void **object) {
    ptrdiff_t top = front->top;
    uintptr_t next = front->next;
    if (top) {
        *object = front->bottom[top];
        front->top = top + 1;
    } else if (TARN_LIKELY(next != front->end)) {
        *object = TARN_REINTERPRET(void *, next);
        front->next = next + front->stride;
    } else {
        return false;
    }
    TARN_ASSUME(*object);
    return true;
}

/* The object that was just freed is refused, for the library to report. */
static inline bool tarn_front_put(struct tarn_front *front, void *object) {
    uintptr_t address = TARN_REINTERPRET(uintptr_t, object);
    ptrdiff_t top = front->top;
    if (top != front->limit) {
        if (!TARN_LIKELY(object && object != front->bottom[top])) return false;
        front->bottom[top - 1] = object;
        front->top = top - 1;
        return true;
    }
    if (!TARN_LIKELY(address - front->last == front->step)) return false;
    front->last = address;
    return true;
}

#endif
