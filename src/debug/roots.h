/* Where marking starts. */
#ifndef TARN_DEBUG_ROOTS_H
#define TARN_DEBUG_ROOTS_H

#include "debug/census.h"
#include "debug/modules.h"

/* At exit: takes a census with every thread held, and marks what can be reached from the program's
 * memory or from a block numbered up to `inherited`. `own_stack` is as for os_pause_threads.
 * Returns 0 or an error number. The caller of these holds no lock. */
int roots_mark_reached(struct census **census, const struct module *modules, uint64_t inherited,
                       const void *own_stack);

/* Marks what the C and C++ libraries keep for themselves. */
void roots_mark_kept(struct census *census, const struct module *modules);

#endif
