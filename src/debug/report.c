#include "debug/report.h"

#include "meta/metadata.h"
#include "meta/text.h"
#include "os/debug.h"
#include "os/process.h"
#include "os/report.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_FRAMES = REPORT_MOST_TRACES * TRACE_DEPTH };
_Static_assert((int)MOST_FRAMES <= (int)SYMBOLISE_MOST, "one call serves a module's frames");

struct frame {
    const char *address;            /* within the call */
    const struct os_module *module; /* or NULL */
    bool asked, is_main;
    size_t start, length; /* of its lines in `names` */
};

struct report {
    struct text text, names;
    struct module *modules;
    struct frame frames[MOST_FRAMES], *batch[MOST_FRAMES];
    uintptr_t offsets[MOST_FRAMES];
    size_t frame_count;
    int saved_errno;
};

THREAD_LOCAL bool report_in_progress;

void report_print(struct report *report, const char *format, ...) {
    va_list values;
    va_start(values, format);
    text_add_values(&report->text, format, values);
    va_end(values);
}

struct report *report_begin(void) {
    int saved = errno;
    struct report *report = metadata_allocate(sizeof *report, METADATA_SHARED);
    if (!report) return NULL;
    report->saved_errno = saved;
    report->modules = modules_list();
    text_add(&report->text, "%s", "");
    report_in_progress = report->modules && !report->text.failed;
    if (report_in_progress) return report;
    report_end(report);
    return NULL;
}

const struct module *report_modules(const struct report *report) { return report->modules; }

static struct frame *frame_for(struct report *report, const char *return_address) {
    struct frame *frame = report->frames, *end = frame + report->frame_count;
    while (frame < end && frame->address != return_address - 1) frame++;
    if (frame < end) return frame;
    if (report->frame_count == MOST_FRAMES) return NULL;
    report->frame_count++;
    frame->address = return_address - 1;
    frame->module = modules_find(report->modules, return_address);
    frame->asked = !frame->module || frame->module->replaced;
    return frame;
}

void report_expect(struct report *report, uint32_t number) {
    const struct trace *trace = trace_of(number);
    for (size_t i = 0; i < trace->depth; i++) frame_for(report, trace->frames[i]);
}

static uintptr_t offset_of(const struct frame *frame) {
    return (uintptr_t)frame->address - frame->module->bias;
}

static void name_frame(size_t index, const char *function, const char *line, void *context) {
    struct report *report = context;
    struct frame *frame = report->batch[index];
    struct text *names = &report->names;
    if (!frame->length) frame->start = names->length;
    if (line)
        text_add(names, "    %.200s at %s\n", function, line);
    else
        text_add(names, "    %.200s in %s+0x%" PRIxPTR "\n", function, frame->module->path,
                 offset_of(frame));
    frame->length = names->length - frame->start;
    frame->is_main = strcmp(function, "main") == 0;
}

static void name_module(struct report *report, const struct os_module *module) {
    size_t count = 0;
    for (struct frame *frame = report->frames; frame < report->frames + report->frame_count;
         frame++) {
        if (frame->module != module) continue;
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
        if (!frame->asked) name_module(report, frame->module);
        if (frame->length)
            text_add_bytes(&report->text, report->names.bytes + frame->start, frame->length);
        else if (frame->module)
            report_print(report, "    %s+0x%" PRIxPTR "\n", frame->module->path, offset_of(frame));
        else
            report_print(report, "    %p, in no loaded module\n", (const void *)frame->address);
        if (frame->is_main) return;
    }
}

const char *report_write(struct report *report, bool is_error) {
    (is_error ? os_write_error : os_write_report)(report->text.bytes, report->text.length);
    report_in_progress = false;
    return report->text.bytes;
}

void report_end(struct report *report) {
    text_release(&report->text);
    text_release(&report->names);
    modules_release(report->modules);
    errno = report->saved_errno;
    metadata_free(report, sizeof *report);
}
