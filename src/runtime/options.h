/* TARN_OPTIONS=name=value,name=value. docs/options.md says what each one does. */
#ifndef TARN_RUNTIME_OPTIONS_H
#define TARN_RUNTIME_OPTIONS_H

#include "page/page.h"

enum { OPTION_TEXT_SIZE = 4096, OPTION_CAUSE_SIZE = 768 };

enum leak_listing { LEAKS_OFF, LEAKS_LOST, LEAKS_ALL };

enum { GUARD_AUTOMATIC = -1 };

struct options {
    size_t limit; /* 0 for none */
    _Atomic size_t retain;
    enum huge_pages huge_pages;
    _Atomic bool purger, control;
    bool watch;
    bool debug; /* also if an option that needs it is set */
    bool guard_pages;
    size_t quarantine;
    enum leak_listing leaks;
    int leak_status;
    char suppressions[OPTION_TEXT_SIZE];
    uint64_t break_at, fail_at;
    int guard_sample; /* one block in so many, GUARD_AUTOMATIC, or 0 for none */
    bool stats;
    _Atomic int profile_signal, profile_every; /* 0 for none */
    _Atomic int profile_keep;
    _Atomic size_t profile_sample; /* 0 for automatic */
    _Atomic bool profile_peak;
    char profile[OPTION_TEXT_SIZE];
};

/* Once the engine has started, only runtime/configure.h changes them, under background_lock. Those
 * that it changes and that are read without the lock are atomic. */
extern INTERNAL struct options options;

/* `cause` is a phrase such as "unknown option 'limt'; the options are ...". */
typedef void options_objection(const char *cause, void *context);

/* Applies each sound setting of `text` to `into`, and calls `object` for each other one. Returns
 * whether all were sound. To change all or nothing, give it a copy. Does not allocate. */
bool options_parse(struct options *into, const char *text, options_objection *object,
                   void *context);

/* The name of an option that differs, apart from those in a list such as "limit, retain"; or NULL.
 */
const char *options_first_change(const struct options *from, const struct options *to,
                                 const char *except);

/* Applies the value of TARN_OPTIONS, or NULL, to `options`, with a warning for each setting that it
 * skips. Then turns on what the options imply. */
void options_read(const char *text);

/* Reads the program's tarn_default_options, and then TARN_OPTIONS. */
void options_start(void);

#endif
