/* What a client of the control socket may ask. docs/control.md gives the protocol. */
#ifndef TARN_PROFILE_REQUESTS_H
#define TARN_PROFILE_REQUESTS_H

#include "meta/text.h"

/* Room for `set`, with the longest text of options. */
#define LONGEST_REQUEST (17 * KIB)

/* Whether other threads may have to wait while it is answered. */
bool request_is_costly(const struct text *request);

/* Does what was asked, and returns true; or returns false with the cause as the answer. The caller
 * holds no lock. */
bool request_answer(const struct text *request, struct text *answer);

#endif
