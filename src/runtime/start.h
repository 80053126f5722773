/* What start.c needs of its neighbours. */
#ifndef TARN_RUNTIME_START_H
#define TARN_RUNTIME_START_H

#include "malloc/mode.h"

/* What this copy's tarn_version returns. */
extern INTERNAL const char own_version[];

/* Whether the tarn_ names lead to another copy of Tarn, as when libtarn was loaded before
 * libtarn-malloc. This copy then hands its malloc to that one, by means of forwarding_mode. */
bool another_copy_serves(void);
extern INTERNAL const struct mode forwarding_mode;

#endif
