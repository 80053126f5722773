/* A file of leaks that are not to be listed, in LeakSanitizer's format. */
#ifndef TARN_DEBUG_SUPPRESSIONS_H
#define TARN_DEBUG_SUPPRESSIONS_H

#include "base/compiler.h"

/* Once, at the start. A file or a line that cannot be used gets a warning. */
void suppressions_read(const char *path);

/* Patterns are numbered from 1. */
uint32_t suppressions_count(void);
const char *suppression_pattern(uint32_t number);

/* The first pattern that matches the name of a function, a source file or a module, or 0. */
uint32_t suppression_for(const char *name, size_t length);

#endif
