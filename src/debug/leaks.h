/* Lists of live blocks, by the call stack that allocated them. */
#ifndef TARN_DEBUG_LEAKS_H
#define TARN_DEBUG_LEAKS_H

#include "base/compiler.h"

/* Lists the blocks with a serial above `since`, and returns how many there are, or SIZE_MAX if
 * there is no memory for that. `at_exit`, the option `leaks` says whose blocks count. */
size_t leaks_report(uint64_t since, bool at_exit);

#endif
