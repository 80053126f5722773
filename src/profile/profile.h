/* The profiler, as malloc sees it. */
#ifndef TARN_PROFILE_PROFILE_H
#define TARN_PROFILE_PROFILE_H

#include "malloc/mode.h"
#include "runtime/hooks.h"

extern INTERNAL const struct sampler profiler;

#endif
