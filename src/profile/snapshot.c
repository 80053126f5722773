#include "profile/snapshot.h"

#include "os/report.h"
#include "os/snapshot.h"
#include "runtime/options.h"
#include "runtime/world.h"

#include <inttypes.h>
#include <string.h>

static void write_command(struct text *text) {
    char arguments[2 * KIB];
    size_t length = os_arguments(arguments, sizeof arguments);
    text_add(text, "\"command\":[");
    for (const char *next = arguments; next < arguments + length; next += strlen(next) + 1) {
        text_separate(text);
        text_add_quoted(text, next);
    }
    text_add(text, "]");
}

static void write_module(const struct os_module *module, void *text) {
    text_separate(text);
    text_add(text, "\n{\"path\":");
    text_add_quoted(text, module->path);
    text_add(text,
             ",\"bias\":\"0x%" PRIxPTR "\",\"start\":\"0x%" PRIxPTR "\",\"end\":\"0x%" PRIxPTR
             "\",\"build_id\":\"",
             module->bias, module->start, module->end);
    for (size_t i = 0; i < module->build_id_size; i++) text_add(text, "%02x", module->build_id[i]);
    text_add(text, "\"}");
}

static void write_origin(const struct snapshot_origin *origin, struct text *text) {
    static const char *const reasons[] = {"request", "signal", "timer", "peak", "refusal", "exit"};
    text_add(text, SNAPSHOT_OWN_START "\"first_pid\":%lu,\n", origin->started_us,
             origin->first_process);
    text_add(text, "\"time_ms\":%" PRIu64 ",\"reason\":\"%s\",", os_wall_microseconds() / 1000,
             reasons[origin->reason]);
    uint64_t refused = origin->refused, most = (UINT64_C(1) << 53) - 1;
    if (origin->reason == SNAPSHOT_REFUSAL)
        text_add(text, "\"refused\":%" PRIu64 ",", refused < most ? refused : most);
}

void snapshot_write(const struct snapshot_origin *origin, struct text *text) {
    write_origin(origin, text);
    if (options.debug) text_add(text, "\"debug\":true,");
    write_command(text);
    text_add(text, ",\n");

    struct survey survey;
    world_stop();
    survey_take(&survey);
    survey_write_json(&survey, text);
    text_add(text, ",\n");
    sites_write(&survey, text);
    text_add(text, ",\n");
    heap_map_write(text);
    world_resume();

    text_add(text, ",\n\"modules\":[");
    os_each_module(write_module, text);
    text_add(text, "]}\n");
}
