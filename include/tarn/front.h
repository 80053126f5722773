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

#define TARN_FRONT_VACANT 1u

struct tarn_slot {
    struct tarn_slot *object; /* not `void *`, which gcc takes to alias every pointer */
};

/* The free objects of one size that are at hand. All zeroes sends every call to the library.
 *
 * Addresses are integers, and slots have a type of their own, so that a compiler can tell them from
 * the pointers that a program stores. A free and the allocation after it then cancel out. */
struct tarn_front {
    uintptr_t newest;     /* the object freed last; or TARN_FRONT_VACANT; or 0, to refuse one */
    ptrdiff_t top, limit; /* those before it: a stack that grows down from `bottom`; 0 is empty */
    struct tarn_slot *bottom;
    uintptr_t next, end, stride; /* adjacent objects that are handed out in turn */
    uintptr_t expected, step;    /* the free that would continue a streak, and the way on */
};

static inline bool tarn_front_take(struct tarn_front *front, void **object) {
    uintptr_t newest = front->newest;
    if (newest > TARN_FRONT_VACANT) {
        *object = TARN_REINTERPRET(void *, newest);
        front->newest = TARN_FRONT_VACANT;
    } else if (front->top) {
        ptrdiff_t top = front->top;
        *object = front->bottom[top].object;
        front->top = top + 1;
    } else {
        uintptr_t next = front->next;
        if (!TARN_LIKELY(next != front->end)) return false;
        *object = TARN_REINTERPRET(void *, next);
        front->next = next + front->stride;
    }
    TARN_ASSUME(*object);
    return true;
}

/* The object that was just freed is refused, for the library to report. Null never gets onto the
 * stack: it is what is expected when there is no streak, and during one the stack has no room. */
static inline bool tarn_front_put(struct tarn_front *front, void *object) {
    uintptr_t address = TARN_REINTERPRET(uintptr_t, object), newest = front->newest;
    if (newest == TARN_FRONT_VACANT) {
        if (TARN_LIKELY(address > TARN_FRONT_VACANT)) front->newest = address;
        return true;
    }
    if (address == front->expected) {
        front->expected = address + front->step;
        return true;
    }
    ptrdiff_t top = front->top;
    if (!TARN_LIKELY(top != front->limit && newest != address)) return false;
    front->bottom[top - 1].object = TARN_REINTERPRET(struct tarn_slot *, newest);
    front->top = top - 1;
    front->newest = address;
    return true;
}

#endif
