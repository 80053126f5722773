/* How the library's calls fail, and what they ask of every struct of options. */
#ifndef TARN_BASE_FAILURE_H
#define TARN_BASE_FAILURE_H

#include "base/compiler.h"

#include <errno.h>

static inline void *fail_with(int error) {
    errno = error;
    return NULL;
}

static inline void *out_of_memory(void) { return fail_with(ENOMEM); }

/* For a call that returns 0 or -1. */
static inline int fail_status(int error) {
    errno = error;
    return -1;
}

static inline bool any_word_set(const size_t *words, size_t count) {
    while (count && !words[count - 1]) count--;
    return count;
}

#define SETS_RESERVED(options) any_word_set((options)->reserved, COUNT_OF((options)->reserved))

#endif
