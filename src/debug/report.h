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
void report_expect(struct report *report, uint32_t trace);

__attribute__((format(printf, 2, 3))) void report_print(struct report *report, const char *format,
                                                        ...);

/* The frames of an expected trace, a line each. */
void report_print_frames(struct report *report, uint32_t trace);

/* The first result other than 0 that `match` gives for a module, a function or a source file of an
 * expected trace. A report has one such function. */
typedef uint32_t report_matcher(const char *name, size_t length);
uint32_t report_match(struct report *report, uint32_t trace, report_matcher *match);

/* Writes the text by os_write_error or os_write_report, and returns it. It lasts until report_end.
 */
const char *report_write(struct report *report, bool is_error);
void report_end(struct report *report);

/* Set between report_begin and report_write, when the thread's allocations are not the program's.
 */
extern INTERNAL THREAD_LOCAL bool report_in_progress;

#endif
