/* Telling what went wrong, in plain words. The caller holds no lock. */
#ifndef TARN_DEBUG_MISUSE_H
#define TARN_DEBUG_MISUSE_H

#include "debug/record.h"
#include "os/fault.h"

#include <tarn/debug.h>

/* The call that was given a pointer. */
struct call {
    const char *name; /* such as "realloc", or NULL for the usual way of freeing in its family */
    unsigned family;
    size_t size;    /* or SIZE_UNKNOWN */
    uint32_t owner; /* as in a record */
};

/* These print a report, and return only if the program has a handler. */
COLD void misuse_report_call(tarn_misuse_kind kind, const char *block, const struct record *record,
                             struct call call);

/* For a pointer at which no block is live that this call could take. */
COLD void misuse_report_pointer(const char *pointer, struct call call);

/* The same, given the nearest block or NULL. */
COLD void misuse_report_known_pointer(const char *pointer, const char *block,
                                      const struct record *record, struct call call);

COLD void misuse_report_damage(const char *block, const struct record *record, const char *damage);

/* This one always returns. `context` is that of a fault_watcher. */
COLD void misuse_report_fault(const char *block, const struct record *record, const char *address,
                              const void *context);

/* Reports a fault on a guard page or in the quarantine. */
extern INTERNAL const struct fault_watcher guard_page_watcher;

/* Reports and repairs every damaged block, in address order, and returns how many there were. */
size_t misuse_check_all(bool at_exit);

void misuse_set_handler(tarn_misuse_handler *handler, void *context);

#endif
