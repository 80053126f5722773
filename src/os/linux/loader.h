/* The loader's list of modules, for a process that may be a forked child. */
#ifndef TARN_OS_LINUX_LOADER_H
#define TARN_OS_LINUX_LOADER_H

#include "base/compiler.h"

#include <link.h>

/* As dl_iterate_phdr, but never waits for a thread that a fork has left behind. The name and the
 * headers last only until `visit` returns, and dlpi_tls_data may be NULL. */
typedef int loader_visitor(struct dl_phdr_info *module, size_t size, void *context);
int loader_each(loader_visitor *visit, void *context);

/* Set by a thread that may hold a lock for which the holder of the loader's is waiting. */
extern INTERNAL THREAD_LOCAL bool loader_lock_shunned;

/* From `visit`: copies bytes of that module, unless it has been unloaded meanwhile. */
bool loader_read(const struct dl_phdr_info *module, void *to, uintptr_t from, size_t size);

/* Describes the program without asking the loader. */
bool loader_program(struct dl_phdr_info *program);

#endif
