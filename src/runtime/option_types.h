/* The kinds of value that options take, and how people write each. */
#ifndef TARN_RUNTIME_OPTION_TYPES_H
#define TARN_RUNTIME_OPTION_TYPES_H

#include "base/compiler.h"

struct option_type {
    /* Leaves `target` alone unless it accepts all of `text`. */
    bool (*read)(const char *text, void *target);
    const char *valid; /* completes "which takes ..." */
    const char *alone; /* the value that the option's name alone stands for, if any */
};

/* The comments give the type of the target. */
extern INTERNAL const struct option_type option_switch;     /* bool */
extern INTERNAL const struct option_type option_size;       /* size_t */
extern INTERNAL const struct option_type option_limit;      /* size_t */
extern INTERNAL const struct option_type option_gap;        /* size_t */
extern INTERNAL const struct option_type option_retention;  /* size_t */
extern INTERNAL const struct option_type option_huge_pages; /* enum huge_pages */
extern INTERNAL const struct option_type option_listing;    /* enum leak_listing */
extern INTERNAL const struct option_type option_serial;     /* uint64_t */
extern INTERNAL const struct option_type option_status;     /* int */
extern INTERNAL const struct option_type option_count;      /* int */
extern INTERNAL const struct option_type option_seconds;    /* int */
extern INTERNAL const struct option_type option_signal;     /* int */
extern INTERNAL const struct option_type option_path;       /* char[OPTION_TEXT_SIZE] */
extern INTERNAL const struct option_type option_input;      /* the same, of a file to read */
extern INTERNAL const struct option_type option_rate;       /* int */

#endif
