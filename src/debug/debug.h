/* The debug mode. docs/debugging.md says what it finds. */
#ifndef TARN_DEBUG_DEBUG_H
#define TARN_DEBUG_DEBUG_H

#include "malloc/mode.h"
#include "runtime/hooks.h"

extern INTERNAL const struct mode debug_mode;

/* The latest allocation's number, and the ones that are to stop and to fail. */
extern INTERNAL struct serials { _Atomic uint64_t latest, break_at, fail_at; } serials;

#endif
