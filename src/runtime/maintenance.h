/* Keeping the heap small: by the clock, as it grows, on request, and when memory runs out. malloc
 * calls the rest of this through malloc/hooks.h. None of it may be called with a lock held. */
#ifndef TARN_RUNTIME_MAINTENANCE_H
#define TARN_RUNTIME_MAINTENANCE_H

#include "malloc/hooks.h"
#include "page/page.h"

#include <tarn/malloc.h>

/* Gives back all that it can, and returns how many bytes that was. */
size_t maintenance_trim(void);

void maintenance_set_callback(tarn_limit_callback *callback, void *context);

#endif
