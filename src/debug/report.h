/* The text of a report, which is written in one piece. No lock is held meanwhile. */
#ifndef TARN_DEBUG_REPORT_H
#define TARN_DEBUG_REPORT_H

#include "debug/modules.h"
#include "debug/trace.h"

struct report;

/* NULL if there is no memory. */
struct report *report_begin(void);

const struct module *report_modules(const struct report *report);

/* Announces a trace that may be printed, so that each module is symbolised only once. */
enum { REPORT_MOST_TRACES = 32 };
void report_expect(struct report *report, uint32_t trace);

__attribute__((format(printf, 2, 3))) void report_print(struct report *report, const char *format,
                                                        ...);

/* The frames of an expected trace, a line each. */
void report_print_frames(struct report *report, uint32_t trace);

/* Writes the text to standard error, and returns it. It lasts until report_end. */
const char *report_write(struct report *report, bool is_error);
void report_end(struct report *report);

/* Set between report_begin and report_write, when the thread's allocations are not the program's.
 */
extern INTERNAL THREAD_LOCAL bool report_in_progress;

#endif
