/* What the debug mode needs of the system. Any of these may allocate, so no lock is held. */
#ifndef TARN_OS_DEBUG_H
#define TARN_OS_DEBUG_H

#include "os/module.h"

/* The C library's record of the calling thread, or an empty range. */
struct os_range os_thread_record(void);

/* Calls `found` with the function and the "file:line" at each offset in a module, several times,
 * innermost first, where functions were inlined. The line may be NULL. Asks addr2line, and finds
 * nothing without it. */
enum { SYMBOLISE_MOST = 2048 };
typedef void os_symbol_found(size_t index, const char *function, const char *line, void *context);
void os_symbolise(const struct os_module *module, const uintptr_t *offsets, size_t count,
                  os_symbol_found *found, void *context);

/* Reads up to `*length` bytes, and sets it to how many there were. Returns 0 or an error number. */
int os_read_file(const char *path, char *bytes, size_t *length);

/* Stops in the debugger, or ends the process if there is none. */
void os_break(void);

/* From a destructor: runs `hook` once all others have run. */
void os_after_destructors(void (*hook)(void));

/* From that hook: goes on with the exit, but with this status. */
_Noreturn void os_exit_instead(int status);

#endif
