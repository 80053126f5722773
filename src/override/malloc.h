#ifndef TARN_OVERRIDE_MALLOC_H
#define TARN_OVERRIDE_MALLOC_H

#include "base/compiler.h"

/* False if the program, or a library in front of Tarn, may define malloc itself. */
bool malloc_is_ours(void);

#endif
