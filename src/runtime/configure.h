/* Changing the options while the program runs. */
#ifndef TARN_RUNTIME_CONFIGURE_H
#define TARN_RUNTIME_CONFIGURE_H

#include "runtime/options.h"

/* A client of the control socket may change nothing that bears on files. */
enum configurer { BY_PROGRAM, BY_CLIENT };

/* Applies all of `text` and returns 0, or applies none and returns an error number and its cause.
 * Allocates. */
int configure_apply(const char *text, enum configurer who, char cause[OPTION_CAUSE_SIZE]);

#endif
