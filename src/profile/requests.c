#include "profile/requests.h"

#include "os/report.h"
#include "profile/metrics.h"
#include "profile/profile.h"
#include "runtime/configure.h"
#include "runtime/maintenance.h"

#include <string.h>

static bool answer_metrics(const char *argument, struct text *answer) {
    (void)argument;
    metrics_write(answer);
    return true;
}

static bool answer_snapshot(const char *argument, struct text *answer) {
    (void)argument;
    *answer = profile_take_snapshot();
    return true;
}

static bool answer_trim(const char *argument, struct text *answer) {
    (void)argument;
    size_t before = os_footprint().resident, returned = maintenance_trim();
    text_add(answer, "%zu %zu %zu\n", returned, before, os_footprint().resident);
    return true;
}

static bool answer_set(const char *argument, struct text *answer) {
    char cause[OPTION_CAUSE_SIZE];
    if (configure_apply(argument, BY_CLIENT, cause) == 0) return true;
    text_add(answer, "nothing changed: %s", cause);
    return false;
}

static const struct verb {
    const char *name;
    bool (*answer)(const char *argument, struct text *answer);
    bool has_argument, costly;
} verbs[] = {{"metrics", answer_metrics, false, false},
             {"snapshot", answer_snapshot, false, true},
             {"trim", answer_trim, false, true},
             {"set", answer_set, true, false}};

static const struct verb *verb_of(const struct text *request) {
    if (!request->length || strlen(request->bytes) != request->length) return NULL;
    size_t length = strcspn(request->bytes, " \t\r\n");
    bool alone = length + strspn(request->bytes + length, " \t\r\n") == request->length;
    for (const struct verb *verb = verbs; verb < verbs + COUNT_OF(verbs); verb++)
        if (strlen(verb->name) == length && memcmp(verb->name, request->bytes, length) == 0)
            return alone != verb->has_argument ? verb : NULL;
    return NULL;
}

bool request_is_costly(const struct text *request) {
    const struct verb *verb = verb_of(request);
    return verb && verb->costly;
}

bool request_answer(const struct text *request, struct text *answer) {
    const struct verb *verb = verb_of(request);
    if (verb) return verb->answer(request->bytes + strlen(verb->name), answer);
    text_add(answer, "unknown request; the requests are metrics, snapshot, trim and set OPTIONS");
    return false;
}
