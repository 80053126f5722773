/* How to step from a function's frame to its caller's, read from the module's .eh_frame. */
#ifndef TARN_OS_LINUX_UNWIND_H
#define TARN_OS_LINUX_UNWIND_H

#include "base/compiler.h"

/* A frame's top is the stack pointer as it was before the call. */
enum top_rule {
    TOP_UNKNOWN,    /* the stack ends here, or cannot be followed */
    TOP_FROM_SP,    /* the stack pointer plus `top` */
    TOP_FROM_FP,    /* the frame pointer plus `top` */
    TOP_SAVED_AT_FP /* stored at the frame pointer plus `top`, in a frame that was realigned */
};

/* Offsets are in bytes. */
struct unwind_rule {
    enum top_rule kind;
    intptr_t top;
    intptr_t return_address; /* from the top */
    intptr_t frame_pointer;  /* the caller's, from the top; 0 if this function leaves it alone */
    bool in_tarn;            /* in one of Tarn's shared libraries */
};

/* The rule at an instruction. Allocates nothing, and from glibc 2.35 on takes no lock. */
struct unwind_rule unwind_rule_at(uintptr_t address);

#endif
