/* What the debug mode needs of the system. Any of these may allocate, so no lock is held. */
#ifndef TARN_OS_DEBUG_H
#define TARN_OS_DEBUG_H

#include "os/compiler.h"

enum module_kind {
    MODULE_OWN,     /* anything that is not one of the following */
    MODULE_SYSTEM,  /* a program or library of the operating system's packages */
    MODULE_RUNTIME, /* the C or C++ library */
    MODULE_LOADER,
};

struct os_module {
    const char *path;
    uintptr_t base; /* an address less this is what tools know it by */
    enum module_kind kind;
};

/* The module that holds the code at `address`, or with NULL the program. */
bool os_module_find(const void *address, struct os_module *module);

/* Visits the variables of the C and C++ libraries, with those of the calling thread. */
void os_runtime_each_range(void (*visit)(const void *start, size_t size, void *context),
                           void *context);

/* Calls `found` with the function and the "file:line" at each offset in a module, several times,
 * innermost first, where functions were inlined. The line may be NULL. Asks addr2line, and finds
 * nothing without it. */
enum { SYMBOLISE_MOST = 512 };
typedef void os_symbol_found(size_t index, const char *function, const char *line, void *context);
void os_symbolise(const struct os_module *module, const uintptr_t *offsets, size_t count,
                  os_symbol_found *found, void *context);

bool os_error_stream_is_open(void);

/* Stops in the debugger, or ends the process if there is none. */
void os_break(void);

/* Calls `explain` at the first bad access to memory, which then takes its usual course. `context`
 * is for os_stack_capture_interrupted. */
void os_on_fault(void (*explain)(void *address, const void *context));

/* From a destructor: runs `hook` once all others have run. */
void os_after_destructors(void (*hook)(void));

/* From that hook: goes on with the exit, but with this status. */
_Noreturn void os_exit_instead(int status);

#endif
