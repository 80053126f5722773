/* Call stacks, each stored once and for ever, and known by a number. 0 is the empty one. */
#ifndef TARN_DEBUG_TRACE_H
#define TARN_DEBUG_TRACE_H

#include "os/stack.h"
#include "sync/lock.h"

enum { TRACE_DEPTH = STACK_NUMBERED_DEPTH, TRACE_NOTE_SIZE = 256 };

struct trace {
    const char *note; /* a source line or an owner's name, or NULL */
    size_t depth;
    void *frames[];
};

/* These return 0 if there is no memory. The caller holds no lock. */
uint32_t trace_intern(void *const *frames, size_t depth);
uint32_t trace_with_note(uint32_t number, const char *note);
ALWAYS_INLINE uint32_t trace_here(void) {
    return os_stack_number(__builtin_frame_address(0), trace_intern);
}

const struct trace *trace_of(uint32_t number);

extern INTERNAL struct lock traces_lock;

#endif
