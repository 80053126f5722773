#include "debug/misuse.h"

#include "debug/block.h"
#include "debug/quarantine.h"
#include "debug/report.h"
#include "os/message.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct misuse {
    tarn_misuse_kind kind;
    const char *address, *block;
    struct record record; /* a copy */
    struct call call;
    uint32_t found_at; /* a trace, or 0 for here */
    bool faulted, at_exit;
};

/* Under world_lock. */
static tarn_misuse_handler *program_handler;
static void *program_context;

void misuse_set_handler(tarn_misuse_handler *handler, void *context) {
    lock_acquire(&world_lock);
    program_handler = handler;
    program_context = context;
    lock_release(&world_lock);
}

static const char *title(const struct misuse *misuse) {
    switch (misuse->kind) {
    case TARN_MISUSE_OVERFLOW: return "buffer overflow";
    case TARN_MISUSE_UNDERFLOW: return "buffer underflow";
    case TARN_MISUSE_USE_AFTER_FREE:
        return misuse->faulted || misuse->call.name ? "use after free" : "write after free";
    case TARN_MISUSE_USE_AFTER_RESET:
        return misuse->faulted ? "use after reset" : "write after reset";
    case TARN_MISUSE_DOUBLE_FREE: return "double free";
    case TARN_MISUSE_INTERIOR_POINTER:
    case TARN_MISUSE_FOREIGN_POINTER: return "invalid pointer";
    case TARN_MISUSE_WRONG_POOL: return "wrong pool";
    case TARN_MISUSE_WRONG_SIZE: return "wrong size";
    default: return "mismatched free";
    }
}

static const char *source_of(const struct record *record) {
    static const char *const names[] = {"malloc", "new", "new[]", "new"};
    return record->family == BY_OWNER ? trace_of(record->owner)->note : names[record->family];
}

static const char *name_of(const struct call *call) {
    static const char *const names[] = {"free", "delete", "delete[]", "delete"};
    if (call->name) return call->name;
    return call->family == BY_OWNER ? trace_of(call->owner)->note : names[call->family];
}

/* An owner has no name if there was no memory for its trace. */
static const char *or_unknown(const char *name) { return name ? name : "a pool or arena"; }

static void print_event(struct report *report, const struct misuse *misuse) {
    const struct record *record = &misuse->record;
    const void *address = misuse->address;
    const char *source = or_unknown(source_of(record)),
               *callee = or_unknown(name_of(&misuse->call));
    ptrdiff_t offset = (ptrdiff_t)((uintptr_t)address - (uintptr_t)misuse->block);
    switch (misuse->kind) {
    case TARN_MISUSE_DOUBLE_FREE:
        report_print(report, "%p was given to %s, but is already freed", address, callee);
        return;
    case TARN_MISUSE_INTERIOR_POINTER:
        report_print(report,
                     "%p was given to %s, but is an interior pointer, at offset %td of a block",
                     address, callee, offset);
        return;
    case TARN_MISUSE_FOREIGN_POINTER:
        report_print(report, "%p was given to %s, but is foreign, not from this heap", address,
                     callee);
        return;
    case TARN_MISUSE_WRONG_POOL:
    case TARN_MISUSE_MISMATCHED_FREE:
        report_print(report, "%p came from %s, but was given to %s%s", address, source,
                     strcmp(source, callee) == 0 && misuse->call.owner ? "another " : "", callee);
        return;
    case TARN_MISUSE_WRONG_SIZE:
        report_print(report, "%p has %zu bytes, but %s was told %zu", address, record->size, callee,
                     misuse->call.size);
        return;
    default: break;
    }
    if (misuse->call.name) {
        report_print(report, "%p was given to %s, but is already freed", address, callee);
        return;
    }
    const char *where = offset < 0                      ? "before the start of"
                        : (size_t)offset < record->size ? "inside"
                                                        : "past the end of";
    report_print(report, "%p was %s, at offset %td, %s a %sblock of %zu bytes", address,
                 misuse->faulted ? "read or written" : "written", offset, where,
                 record->state == BLOCK_LIVE ? "" : "freed ", record->size);
}

static void print_section(struct report *report, const char *heading, uint32_t trace) {
    const char *note = trace_of(trace)->note;
    report_print(report, "  %s at%s%s:\n", heading, note ? " " : "", note ? note : "");
    report_print_frames(report, trace);
}

static void print_owner(struct report *report, uint32_t owner) {
    if (!owner) return;
    report_print(report, "  %s was created at:\n", trace_of(owner)->note);
    report_print_frames(report, owner);
}

static void print_block(struct report *report, const struct misuse *misuse) {
    static const char *const ends[] = {
        [END_FREE] = "freed",
        [END_RESET] = "freed by its owner's reset",
        [END_REWIND] = "freed by its arena's rewind",
        [END_DESTROY] = "freed by its owner's destruction",
    };
    const struct record *record = &misuse->record;
    report_print(report, "  the block is %p, %zu bytes from %s", (const void *)misuse->block,
                 record->size, or_unknown(source_of(record)));
    if (record->serial)
        report_print(report, ", allocation number %" PRIu64 "\n", (uint64_t)record->serial);
    else
        report_print(report, ", picked by guard_sample\n");
    print_section(report, "allocated", record->allocated_at);
    if (record->state != BLOCK_LIVE) print_section(report, ends[record->end], record->freed_at);
    print_owner(report, record->owner);
}

static COLD void misuse_report(const struct misuse *misuse) {
    const struct record *record = &misuse->record;
    uint32_t here = misuse->found_at || misuse->at_exit ? misuse->found_at : trace_here();
    struct report *report = report_in_progress ? NULL : report_begin();
    if (!report) message_stop("%s at %p", title(misuse), (const void *)misuse->address);

    uint32_t traces[] = {here, record->allocated_at, record->freed_at, record->owner,
                         misuse->call.owner};
    for (size_t i = 0; i < COUNT_OF(traces); i++) report_expect(report, traces[i]);
    report_print(report, "tarn: %s: ", title(misuse));
    print_event(report, misuse);
    report_print(report, "\n");
    if (misuse->block) print_block(report, misuse);
    if (misuse->call.owner != record->owner) print_owner(report, misuse->call.owner);
    if (misuse->at_exit)
        report_print(report, "  found at exit\n");
    else
        print_section(report, misuse->faulted ? "accessed" : "found", here);
    tarn_misuse told = {misuse->kind, misuse->address, misuse->block,
                        record->size, record->serial,  report_write(report, !misuse->at_exit)};

    lock_acquire(&world_lock);
    tarn_misuse_handler *handler = program_handler;
    void *context = program_context;
    lock_release(&world_lock);
    if (handler) handler(&told, context);
    if (!handler && !misuse->faulted) abort();
    report_end(report);
}

static struct misuse misuse_of_damage(const char *block, const struct record *record,
                                      const char *damage) {
    struct misuse misuse = {.address = damage, .block = block, .record = *record};
    if (misuse.record.state == BLOCK_LIVE)
        misuse.kind = damage < block ? TARN_MISUSE_UNDERFLOW : TARN_MISUSE_OVERFLOW;
    else if (record->end == END_RESET || record->end == END_REWIND)
        misuse.kind = TARN_MISUSE_USE_AFTER_RESET;
    else
        misuse.kind = TARN_MISUSE_USE_AFTER_FREE;
    return misuse;
}

void misuse_report_call(tarn_misuse_kind kind, const char *block, const struct record *record,
                        struct call call) {
    misuse_report(&(struct misuse){
        .kind = kind, .address = block, .block = block, .record = *record, .call = call});
}

static bool take_if_around(char *block, struct record *record, void *context) {
    struct misuse *misuse = context;
    struct extent extent = block_extent(block, record);
    if ((uintptr_t)misuse->address - (uintptr_t)extent.start >= extent.size) return false;
    misuse->block = block;
    misuse->record = *record;
    return true;
}

/* Finds the block that the address is in or next to, or else one that once started there. */
static void find_block(struct misuse *misuse) {
    quarantine_each_lock(lock_acquire);
    if (!records_each(NULL, take_if_around, misuse)) {
        struct record *record = record_place(misuse->address);
        if (record && record_state(record) == BLOCK_GONE &&
            record->start == start_in_grain(misuse->address)) {
            misuse->block = misuse->address;
            misuse->record = *record;
        }
    }
    quarantine_each_lock(lock_release);
}

/* new[] puts the count in front of an array whose elements have destructors, and delete[] steps
 * back over it. So the wrong one of them gets a pointer that is off by that much. */
static bool off_by_array_count(const struct misuse *misuse) {
    const struct record *record = &misuse->record;
    size_t step = misuse->call.family == BY_NEW_ARRAY ? (size_t)(misuse->block - misuse->address)
                                                      : (size_t)(misuse->address - misuse->block);
    return (record->family == BY_NEW_ARRAY) != (misuse->call.family == BY_NEW_ARRAY) &&
           (step == sizeof(size_t) || step == (size_t)1 << record->alignment_shift);
}

static void report_pointer(struct misuse *misuse) {
    if (!misuse->block)
        misuse->kind = TARN_MISUSE_FOREIGN_POINTER;
    else if (misuse->block != misuse->address)
        misuse->kind =
            off_by_array_count(misuse) ? TARN_MISUSE_MISMATCHED_FREE : TARN_MISUSE_INTERIOR_POINTER;
    else if (misuse->record.state == BLOCK_LIVE)
        misuse->kind = TARN_MISUSE_WRONG_POOL;
    else
        misuse->kind = misuse->call.name ? TARN_MISUSE_USE_AFTER_FREE : TARN_MISUSE_DOUBLE_FREE;
    misuse_report(misuse);
}

void misuse_report_pointer(const char *pointer, struct call call) {
    struct misuse misuse = {.address = pointer, .call = call};
    find_block(&misuse);
    report_pointer(&misuse);
}

void misuse_report_known_pointer(const char *pointer, const char *block,
                                 const struct record *record, struct call call) {
    report_pointer(
        &(struct misuse){.address = pointer, .block = block, .record = *record, .call = call});
}

void misuse_report_damage(const char *block, const struct record *record, const char *damage) {
    struct misuse misuse = misuse_of_damage(block, record, damage);
    misuse_report(&misuse);
}

void misuse_report_fault(const char *block, const struct record *record, const char *address,
                         const void *context) {
    void *frames[TRACE_DEPTH];
    struct misuse misuse = misuse_of_damage(block, record, address);
    misuse.faulted = true;
    misuse.found_at =
        trace_intern(frames, os_stack_capture_interrupted(context, frames, TRACE_DEPTH));
    misuse_report(&misuse);
}

static bool is_on_guard_page(const void *address) { return block_closed_at(address); }

static void explain_fault(const void *address, const void *context) {
    quarantine_each_lock(lock_acquire);
    const char *block = block_closed_at(address);
    struct record record = block ? *record_place(block) : (struct record){0};
    quarantine_each_lock(lock_release);
    if (block) misuse_report_fault(block, &record, address, context);
}

const struct fault_watcher guard_page_watcher = {is_on_guard_page, explain_fault};

static bool take_if_damaged(char *block, struct record *record, void *misuse) {
    const char *damage = record_state(record) == BLOCK_LIVE ? block_check_live(block, record)
                                                            : block_check_freed(block, record);
    if (!damage) return false;
    *(struct misuse *)misuse = misuse_of_damage(block, record, damage);
    block_repair(block, record);
    return true;
}

size_t misuse_check_all(bool at_exit) {
    struct misuse misuse = {0};
    for (size_t count = 0;; count++) {
        quarantine_each_lock(lock_acquire);
        bool found = records_each(misuse.block, take_if_damaged, &misuse);
        quarantine_each_lock(lock_release);
        if (!found) return count;
        misuse.at_exit = at_exit;
        misuse_report(&misuse);
    }
}
