/* TARN_OPTIONS=name=value,name=value. docs/options.md says what each one does. */
#ifndef TARN_RUNTIME_OPTIONS_H
#define TARN_RUNTIME_OPTIONS_H

#include "base/compiler.h"

#define RETAIN_AUTOMATIC SIZE_MAX

enum { OPTION_TEXT_SIZE = 4096 };

enum leak_listing { LEAKS_OFF, LEAKS_OWN, LEAKS_ALL };

struct options {
    size_t limit; /* 0 for none */
    size_t retain;
    bool huge_pages;
    bool purger;
    bool watch;
    bool debug; /* also if an option that needs it is set */
    bool guard_pages;
    size_t quarantine;
    enum leak_listing leaks;
    int leak_status;
    uint64_t break_at, fail_at;
    bool stats;
    int profile_signal, profile_every; /* 0 for none */
    char profile[OPTION_TEXT_SIZE];
};

/* Constant once the engine has started. */
extern INTERNAL struct options options;

/* Applies `text` to `options`. Each unknown name or bad value gets a warning and is skipped. */
void options_read(const char *text);

#endif
