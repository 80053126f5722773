#include "check/report.h"

#include "base/bits.h"
#include "os/debug.h"
#include "os/process.h"
#include "os/report.h"
#include "page/metadata.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MOST_FRAMES = REPORT_MOST_TRACES * TRACE_DEPTH };
_Static_assert((int)MOST_FRAMES <= (int)SYMBOLISE_MOST, "one call serves a module's frames");

/* What does not fit is cut off. */
struct text {
    size_t length;
    char letters[512 * KIB];
};

struct frame {
    const char *address; /* within the call */
    struct os_module module;
    bool asked, is_main;
    size_t start, length; /* of its lines in `names` */
};

struct report {
    struct text text, names;
    struct frame frames[MOST_FRAMES], *batch[MOST_FRAMES];
    uintptr_t offsets[MOST_FRAMES];
    size_t frame_count;
    int saved_errno;
};

THREAD_LOCAL bool report_in_progress;

__attribute__((format(printf, 2, 0))) static void
append_values(struct text *text, const char *format, va_list values) {
    size_t room = sizeof text->letters - text->length;
    int wanted = vsnprintf(text->letters + text->length, room, format, values);
    if (wanted > 0) text->length += min_size((size_t)wanted, room - 1);
}

__attribute__((format(printf, 2, 3))) static void append(struct text *text, const char *format,
                                                         ...) {
    va_list values;
    va_start(values, format);
    append_values(text, format, values);
    va_end(values);
}

void report_print(struct report *report, const char *format, ...) {
    va_list values;
    va_start(values, format);
    append_values(&report->text, format, values);
    va_end(values);
}

struct report *report_begin(void) {
    struct report *report = metadata_allocate(sizeof *report, METADATA_COMMON_LANE);
    if (report) report->saved_errno = errno;
    report_in_progress = report;
    return report;
}

static struct frame *frame_for(struct report *report, const char *return_address) {
    struct frame *frame = report->frames, *end = frame + report->frame_count;
    while (frame < end && frame->address != return_address - 1) frame++;
    if (frame < end) return frame;
    if (report->frame_count == MOST_FRAMES) return NULL;
    report->frame_count++;
    frame->address = return_address - 1;
    frame->asked = !os_module_find(frame->address, &frame->module);
    return frame;
}

void report_expect(struct report *report, uint32_t number) {
    const struct trace *trace = trace_of(number);
    for (size_t i = 0; i < trace->depth; i++) frame_for(report, trace->frames[i]);
}

static uintptr_t offset_of(const struct frame *frame) {
    return (uintptr_t)frame->address - frame->module.base;
}

static void name_frame(size_t index, const char *function, const char *line, void *context) {
    struct report *report = context;
    struct frame *frame = report->batch[index];
    struct text *names = &report->names;
    if (!frame->length) frame->start = names->length;
    if (line)
        append(names, "    %.200s at %s\n", function, line);
    else
        append(names, "    %.200s in %s+0x%" PRIxPTR "\n", function, frame->module.path,
               offset_of(frame));
    frame->length = names->length - frame->start;
    frame->is_main = strcmp(function, "main") == 0;
}

static void name_module(struct report *report, const struct os_module *module) {
    size_t count = 0;
    for (struct frame *frame = report->frames; frame < report->frames + report->frame_count;
         frame++) {
        if (frame->module.path != module->path) continue;
        frame->asked = true;
        report->batch[count] = frame;
        report->offsets[count++] = offset_of(frame);
    }
    os_symbolise(module, report->offsets, count, name_frame, report);
}

void report_print_frames(struct report *report, uint32_t number) {
    const struct trace *trace = trace_of(number);
    if (!trace->depth) report_print(report, "    (no call stack)\n");
    for (size_t i = 0; i < trace->depth; i++) {
        struct frame *frame = frame_for(report, trace->frames[i]);
        if (!frame) return;
        if (!frame->asked) name_module(report, &frame->module);
        if (frame->length)
            report_print(report, "%.*s", (int)frame->length, report->names.letters + frame->start);
        else if (frame->module.path)
            report_print(report, "    %s+0x%" PRIxPTR "\n", frame->module.path, offset_of(frame));
        else
            report_print(report, "    %p, in no loaded module\n", (const void *)frame->address);
        if (frame->is_main) return;
    }
}

const char *report_write(struct report *report) {
    (os_error_stream_is_open() ? os_write_error : os_write_last_words)(report->text.letters,
                                                                       report->text.length);
    report_in_progress = false;
    return report->text.letters;
}

void report_end(struct report *report) {
    errno = report->saved_errno;
    metadata_free(report, sizeof *report);
}
