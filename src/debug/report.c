#include "debug/report.h"

#include "meta/metadata.h"
#include "meta/table_room.h"
#include "meta/text.h"
#include "os/debug.h"
#include "os/process.h"
#include "os/report.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

struct frame {
    struct table_node node; /* the key is an address within the call */
    struct frame *next;
    const struct os_module *module; /* or NULL */
    bool asked, matched;
    uint32_t match;
    size_t start, end; /* in `names`: pairs of a function and a line, which may be empty */
};

struct report {
    struct text text, names;
    struct module *modules;
    struct table table;
    struct frame *frames, *batch[SYMBOLISE_MOST];
    uintptr_t offsets[SYMBOLISE_MOST];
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

/* NULL if there is no memory. */
static struct frame *frame_for(struct report *report, const char *return_address) {
    uintptr_t key = (uintptr_t)return_address - 1;
    struct frame *frame = (struct frame *)table_find(&report->table, key);
    if (frame || !table_make_room(&report->table)) return frame;
    if (!(frame = metadata_allocate(sizeof *frame, METADATA_SHARED))) return NULL;
    frame->node.key = key;
    frame->module = modules_find(report->modules, return_address);
    frame->asked = !frame->module || frame->module->replaced;
    frame->next = report->frames;
    report->frames = frame;
    table_insert(&report->table, &frame->node);
    return frame;
}

void report_expect(struct report *report, uint32_t number) {
    const struct trace *trace = trace_of(number);
    for (size_t i = 0; i < trace->depth; i++) frame_for(report, trace->frames[i]);
}

static uintptr_t offset_of(const struct frame *frame) {
    return frame->node.key - frame->module->bias;
}

static void name_frame(size_t index, const char *function, const char *line, void *context) {
    struct report *report = context;
    struct frame *frame = report->batch[index];
    struct text *names = &report->names;
    if (frame->start == frame->end) frame->start = frame->end = names->length;
    text_add_bytes(names, function, strlen(function) + 1);
    text_add_bytes(names, line ? line : "", line ? strlen(line) + 1 : 1);
    if (!names->failed) frame->end = names->length;
}

static void name_module(struct report *report, const struct os_module *module) {
    for (struct frame *frame = report->frames; frame;) {
        size_t count = 0;
        for (; frame && count < SYMBOLISE_MOST; frame = frame->next) {
            if (frame->module != module || frame->asked) continue;
            frame->asked = true;
            report->batch[count] = frame;
            report->offsets[count++] = offset_of(frame);
        }
        if (count) os_symbolise(module, report->offsets, count, name_frame, report);
    }
}

static struct frame *named_frame(struct report *report, const char *return_address) {
    struct frame *frame = frame_for(report, return_address);
    if (frame && !frame->asked) name_module(report, frame->module);
    return frame;
}

struct name {
    const char *function, *line;
};

/* Returns the pair at this place in `names`, and moves past it. */
static struct name take_name(const struct report *report, size_t *place) {
    const char *function = report->names.bytes + *place, *line = function + strlen(function) + 1;
    *place += (size_t)(line - function) + strlen(line) + 1;
    return (struct name){function, line};
}

/* Returns whether the frame is main's. */
static bool print_frame(struct report *report, const struct frame *frame) {
    struct name name = {"", ""};
    if (!frame->module)
        report_print(report, "    %p, in no loaded module\n", (const void *)frame->node.key);
    else if (frame->start == frame->end)
        report_print(report, "    %s+0x%" PRIxPTR "\n", frame->module->path, offset_of(frame));
    for (size_t place = frame->start; frame->module && place < frame->end;) {
        name = take_name(report, &place);
        if (*name.line)
            report_print(report, "    %.200s at %s\n", name.function, name.line);
        else
            report_print(report, "    %.200s in %s+0x%" PRIxPTR "\n", name.function,
                         frame->module->path, offset_of(frame));
    }
    return strcmp(name.function, "main") == 0;
}

void report_print_frames(struct report *report, uint32_t number) {
    const struct trace *trace = trace_of(number);
    if (!trace->depth) report_print(report, "    (no call stack)\n");
    for (size_t i = 0; i < trace->depth; i++) {
        struct frame *frame = named_frame(report, trace->frames[i]);
        if (!frame || print_frame(report, frame)) return;
    }
}

static uint32_t match_frame(const struct report *report, const struct frame *frame,
                            report_matcher *match) {
    uint32_t found = frame->module ? match(frame->module->path, strlen(frame->module->path)) : 0;
    for (size_t place = frame->start; !found && place < frame->end;) {
        struct name name = take_name(report, &place);
        const char *colon = strrchr(name.line, ':');
        found = match(name.function, strlen(name.function));
        if (!found && colon) found = match(name.line, (size_t)(colon - name.line));
    }
    return found;
}

uint32_t report_match(struct report *report, uint32_t number, report_matcher *match) {
    const struct trace *trace = trace_of(number);
    for (size_t i = 0; i < trace->depth; i++) {
        struct frame *frame = named_frame(report, trace->frames[i]);
        if (!frame) break;
        if (!frame->matched) frame->match = match_frame(report, frame, match);
        frame->matched = true;
        if (frame->match) return frame->match;
    }
    return 0;
}

const char *report_write(struct report *report, bool is_error) {
    (is_error ? os_write_error : os_write_report)(report->text.bytes, report->text.length);
    report_in_progress = false;
    return report->text.bytes;
}

void report_end(struct report *report) {
    text_release(&report->text);
    text_release(&report->names);
    for (struct frame *frame = report->frames, *next; frame; frame = next) {
        next = frame->next;
        metadata_free(frame, sizeof *frame);
    }
    if (report->table.buckets)
        metadata_free(report->table.buckets, report->table.capacity * sizeof(void *));
    modules_release(report->modules);
    errno = report->saved_errno;
    metadata_free(report, sizeof *report);
}
