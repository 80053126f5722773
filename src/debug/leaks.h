/* Lists of blocks, by the call stack that allocated them. Both functions consider the blocks with a
 * serial above `since`, and return how many they listed, or SIZE_MAX if they could not look. */
#ifndef TARN_DEBUG_LEAKS_H
#define TARN_DEBUG_LEAKS_H

#include "base/compiler.h"

size_t leaks_list_live(uint64_t since);

/* Those that the option `leaks` asks for. `own_stack` is as for os_pause_threads. */
size_t leaks_list_at_exit(uint64_t since, const void *own_stack);

#endif
