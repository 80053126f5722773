/* The C and C++ libraries allocate both for themselves (a stream's buffer) and for their callers
 * (strdup). A block that they allocated is their own if their variables lead to it. */
#include "debug/leaks.h"

#include "base/bits.h"
#include "debug/quarantine.h"
#include "debug/report.h"
#include "meta/metadata.h"
#include "os/debug.h"
#include "os/message.h"
#include "runtime/options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SHOWN = 20 };
_Static_assert((int)MOST_SHOWN <= (int)REPORT_MOST_TRACES, "a report has room for the sites");

struct leak {
    const char *block;
    size_t size, count; /* of the whole site, once they are grouped */
    uint64_t serial;
    uint32_t trace, owner;
    bool by_runtime, left_out;
    struct leak *next_to_scan;
};

struct survey {
    size_t count, capacity;
    struct leak *to_scan;
    const struct module *modules;
    struct verdict {
        uint32_t trace;
        bool known, by_runtime, left_out;
    } verdicts[4096];
    struct leak leaks[]; /* in address order at first */
};

static size_t survey_bytes(size_t capacity) {
    return sizeof(struct survey) + capacity * sizeof(struct leak);
}

static bool count_live(char *block, struct record *record, void *count) {
    (void)block;
    *(size_t *)count += record_state(record) == BLOCK_LIVE;
    return false;
}

static bool add_live(char *block, struct record *record, void *context) {
    struct survey *survey = context;
    if (record_state(record) == BLOCK_LIVE)
        survey->leaks[survey->count++] = (struct leak){.block = block,
                                                       .size = record->size,
                                                       .count = 1,
                                                       .serial = record->serial,
                                                       .trace = record->allocated_at,
                                                       .owner = record->owner};
    return survey->count == survey->capacity;
}

static struct survey *survey_take(void) {
    size_t capacity = 1024; /* for what running threads add meanwhile */
    quarantine_each_lock(lock_acquire);
    records_each(NULL, count_live, &capacity);
    struct survey *survey = metadata_allocate(survey_bytes(capacity), METADATA_SHARED);
    if (survey) {
        survey->capacity = capacity;
        records_each(NULL, add_live, survey);
    }
    quarantine_each_lock(lock_release);
    return survey;
}

/* A library that has been unloaded is taken for the system's. */
static enum module_kind kind_at(const struct survey *survey, const void *return_address) {
    const struct os_module *module = modules_find(survey->modules, return_address);
    return module ? module->kind : MODULE_SYSTEM;
}

static struct verdict judge(const struct survey *survey, uint32_t number, bool only_own) {
    const struct trace *trace = trace_of(number);
    enum module_kind first = trace->depth ? kind_at(survey, trace->frames[0]) : MODULE_OWN;
    bool foreign = only_own;
    for (size_t i = 0; foreign && i < trace->depth; i++)
        foreign = kind_at(survey, trace->frames[i]) != MODULE_OWN;
    return (struct verdict){number, true, first >= MODULE_RUNTIME,
                            first == MODULE_LOADER || foreign};
}

static void judge_all(struct survey *survey, bool only_own) {
    for (struct leak *leak = survey->leaks; leak < survey->leaks + survey->count; leak++) {
        struct verdict *verdict =
            &survey->verdicts[leak->trace / sizeof(void *) % COUNT_OF(survey->verdicts)];
        if (!verdict->known || verdict->trace != leak->trace)
            *verdict = judge(survey, leak->trace, only_own);
        leak->by_runtime = verdict->by_runtime;
        leak->left_out = verdict->left_out;
        if (!leak->by_runtime || !leak->left_out) continue;
        leak->next_to_scan = survey->to_scan;
        survey->to_scan = leak;
    }
}

static int compare_with_block(const void *address, const void *element) {
    const struct leak *leak = element;
    uintptr_t start = (uintptr_t)leak->block;
    return (uintptr_t)address < start ? -1 : (uintptr_t)address - start > leak->size;
}

__attribute__((no_sanitize("address", "thread"))) static void scan(struct survey *survey,
                                                                   const void *start, size_t size) {
    if (!size) return;
    void *const *word = (void *const *)align_up((uintptr_t)start, sizeof *word);
    for (; (const char *)(word + 1) <= (const char *)start + size; word++) {
        if (!record_place(*word)) continue;
        struct leak *leak =
            bsearch(*word, survey->leaks, survey->count, sizeof *leak, compare_with_block);
        if (!leak || !leak->by_runtime || leak->left_out) continue;
        leak->left_out = true;
        leak->next_to_scan = survey->to_scan;
        survey->to_scan = leak;
    }
}

static void leave_out_what_runtime_keeps(struct survey *survey) {
    struct os_range thread = os_thread_record();
    quarantine_each_lock(lock_acquire);
    scan(survey, thread.start, thread.size);
    for (const struct module *module = survey->modules; module; module = module->next) {
        const struct os_module *facts = &module->facts;
        for (size_t i = 0; facts->kind >= MODULE_RUNTIME && i < COUNT_OF(facts->variables); i++)
            scan(survey, facts->variables[i].start, facts->variables[i].size);
    }
    while (survey->to_scan) {
        struct leak *leak = survey->to_scan;
        survey->to_scan = leak->next_to_scan;
        struct record *record = record_of_live(leak->block);
        if (record) scan(survey, leak->block, record->size);
    }
    /* What has been freed since the survey is no leak either. */
    for (struct leak *leak = survey->leaks; leak < survey->leaks + survey->count; leak++)
        leak->left_out |= !record_of_live(leak->block);
    quarantine_each_lock(lock_release);
}

static int order(uint64_t a, uint64_t b) { return (a > b) - (a < b); }

/* A site is a call stack and an owner. */
static uint64_t site_of(const struct leak *leak) {
    return (uint64_t)leak->trace << 32 | leak->owner;
}

static int by_site(const void *a, const void *b) {
    const struct leak *first = a, *second = b;
    return site_of(first) != site_of(second) ? order(site_of(first), site_of(second))
                                             : order(first->serial, second->serial);
}

static int largest_first(const void *a, const void *b) {
    const struct leak *first = a, *second = b;
    return first->size != second->size ? order(second->size, first->size)
                                       : order(first->serial, second->serial);
}

/* Leaves one entry for each site, and returns their sum. */
static struct leak group(struct survey *survey, uint64_t since) {
    struct leak *leaks = survey->leaks, total = {0};
    for (size_t i = 0; i < survey->count; i++)
        if (!leaks[i].left_out && leaks[i].serial > since) leaks[total.count++] = leaks[i];
    qsort(leaks, total.count, sizeof *leaks, by_site);
    survey->count = 0;
    for (size_t i = 0; i < total.count; i++) {
        total.size += leaks[i].size;
        if (survey->count && site_of(&leaks[survey->count - 1]) == site_of(&leaks[i])) {
            leaks[survey->count - 1].size += leaks[i].size;
            leaks[survey->count - 1].count++;
        } else {
            leaks[survey->count++] = leaks[i];
        }
    }
    qsort(leaks, survey->count, sizeof *leaks, largest_first);
    return total;
}

static void print_amount(struct report *report, const struct leak *leak) {
    report_print(report, "%zu byte%s in %zu block%s", leak->size, leak->size == 1 ? "" : "s",
                 leak->count, leak->count == 1 ? "" : "s");
}

static void print_sites(struct report *report, const struct survey *survey) {
    size_t shown = min_size(survey->count, MOST_SHOWN);
    for (size_t i = 0; i < shown; i++) report_expect(report, survey->leaks[i].trace);
    for (const struct leak *site = survey->leaks; site < survey->leaks + shown; site++) {
        const char *note = trace_of(site->trace)->note;
        report_print(report, "  ");
        print_amount(report, site);
        if (site->owner) report_print(report, " of %s", trace_of(site->owner)->note);
        report_print(report, " (%snumber %" PRIu64 ") allocated at%s%s:\n",
                     site->count > 1 ? "the first is " : "", site->serial, note ? " " : "",
                     note ? note : "");
        report_print_frames(report, site->trace);
    }
    struct leak rest = {0};
    for (size_t i = shown; i < survey->count; i++) {
        rest.size += survey->leaks[i].size;
        rest.count += survey->leaks[i].count;
    }
    if (!rest.count) return;
    report_print(report, "  and ");
    print_amount(report, &rest);
    report_print(report, " from smaller sites\n");
}

size_t leaks_report(uint64_t since, bool at_exit) {
    struct report *report = report_begin();
    struct survey *survey = report ? survey_take() : NULL;
    struct leak total = {.count = SIZE_MAX};
    if (survey) {
        survey->modules = report_modules(report);
        const struct os_module *program = &survey->modules->facts;
        judge_all(survey, at_exit && options.leaks == LEAKS_OWN && program->kind != MODULE_OWN);
        leave_out_what_runtime_keeps(survey);
        total = group(survey, since);
        if (total.count) {
            report_print(report, "tarn: leaks: ");
            print_amount(report, &total);
            report_print(report, " still allocated %s %s\n", at_exit ? "at the exit of" : "in",
                         program->path);
            print_sites(report, survey);
        }
        metadata_free(survey, survey_bytes(survey->capacity));
    } else {
        message_print("there is no memory to list the leaks");
    }
    if (report) {
        report_write(report, !at_exit);
        report_end(report);
    }
    return total.count;
}
